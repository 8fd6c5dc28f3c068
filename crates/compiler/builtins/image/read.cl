// The functions that read images: addressing and filtering. No coordinate reads outside the image.
#include "image.h"

#define ADDRESSING_BITS 0xe

Sampler __translate_sampler_initializer(uint bits) { return (Sampler)(ulong)bits; }

HELPER uint addressing(uint sampler) { return sampler & ADDRESSING_BITS; }

// Axes that an image lacks have the constant coordinate 0.
#define IS_UNUSED(coordinate) (__builtin_constant_p(coordinate) && coordinate == 0)

HELPER int clamped(int i, int size) {
    if (IS_UNUSED(i)) return 0;
    return __builtin_elementwise_max(__builtin_elementwise_min(i, size - 1), 0);
}

// A coordinate in pixels, after `shift`. It is within -1 and `size`, even for NaN.
HELPER float unnormalised(float u, int size, uint sampler, float shift) {
    if (addressing(sampler) == CLK_ADDRESS_REPEAT) u -= __builtin_elementwise_floor(u);
    if (addressing(sampler) == CLK_ADDRESS_MIRRORED_REPEAT)
        u = __builtin_elementwise_abs(u - 2 * __builtin_elementwise_rint(0.5f * u));
    if (sampler & CLK_NORMALIZED_COORDS_TRUE) u *= size;
    u -= shift;
    u = u > -1 ? u : -1;
    return u < size ? u : size;
}

// Moves an index that is at most two past an edge inside, unless the border is to be read.
HELPER int addressed(int i, int size, uint sampler) {
    if (addressing(sampler) == CLK_ADDRESS_CLAMP) return i;
    if (addressing(sampler) == CLK_ADDRESS_REPEAT) i = i < 0 ? i + size : i >= size ? i - size : i;
    return clamped(i, size);
}

HELPER int nearest(float u, int size, uint sampler) {
    return addressed(__builtin_elementwise_floor(unnormalised(u, size, sampler, 0)), size, sampler);
}

// The two pixels that a linear filter mixes along one axis, and the weight of the second.
typedef struct {
    int first, second;
    float weight;
} Pair;

HELPER Pair pair(float u, int size, uint sampler) {
    u = unnormalised(u, size, sampler, 0.5f);
    float whole = __builtin_elementwise_floor(u);
    int i = whole;
    return (Pair){addressed(i, size, sampler), addressed(i + 1, size, sampler), u - whole};
}

HELPER int layer(Image image, float w) {
    if (IS_UNUSED(w)) return 0;
    return nearest(__builtin_elementwise_rint(w), image->array_size, CLK_ADDRESS_CLAMP_TO_EDGE);
}

HELPER uint4 load(Image image, uint sampler, int3 at) {
    return __image_load(image, at, addressing(sampler) != CLK_ADDRESS_CLAMP || contains(image, at));
}

HELPER uint4 load_nearest(Image image, uint sampler, int dimensions, float3 at) {
    int x = nearest(at.x, image->width, sampler);
    int y = dimensions > 1 ? nearest(at.y, image->height, sampler) : 0;
    int z = dimensions > 2 ? nearest(at.z, image->depth, sampler) : layer(image, at.z);
    return load(image, sampler, (int3)(x, y, z));
}

// Where nothing asks for clamping, neighbouring work-items visibly read neighbouring pixels.
HELPER uint4 load_nearest(Image image, uint sampler, int dimensions, int3 at) {
    if (dimensions < 3) at.z = clamped(at.z, image->array_size);
    bool has_border =
        addressing(sampler) == CLK_ADDRESS_NONE || addressing(sampler) == CLK_ADDRESS_CLAMP;
    if (!has_border) {
        at.x = clamped(at.x, image->width);
        at.y = clamped(at.y, image->height);
        if (dimensions > 2) at.z = clamped(at.z, image->depth);
    }
    return __image_load(image, at, !has_border || contains(image, at));
}

HELPER float4 mixed(float4 first, float4 second, float weight) {
#pragma OPENCL FP_CONTRACT ON
    return first * (1 - weight) + second * weight;
}

HELPER float4 mix_row(Image image, uint sampler, Pair x, int y, int z) {
    return mixed(__image_decode(image, load(image, sampler, (int3)(x.first, y, z))),
                 __image_decode(image, load(image, sampler, (int3)(x.second, y, z))), x.weight);
}

HELPER float4 mix_slice(Image image, uint sampler, Pair x, Pair y, int z) {
    return mixed(mix_row(image, sampler, x, y.first, z), mix_row(image, sampler, x, y.second, z),
                 y.weight);
}

HELPER float4 filtered(Image image, uint sampler, int dimensions, int3 at) {
    return __image_decode(image, load_nearest(image, sampler, dimensions, at));
}

HELPER float4 filtered(Image image, uint sampler, int dimensions, float3 at) {
    if (!(sampler & CLK_FILTER_LINEAR))
        return __image_decode(image, load_nearest(image, sampler, dimensions, at));
    Pair x = pair(at.x, image->width, sampler);
    if (dimensions == 1) return mix_row(image, sampler, x, 0, layer(image, at.z));
    Pair y = pair(at.y, image->height, sampler);
    if (dimensions == 2) return mix_slice(image, sampler, x, y, layer(image, at.z));
    Pair z = pair(at.z, image->depth, sampler);
    return mixed(mix_slice(image, sampler, x, y, z.first),
                 mix_slice(image, sampler, x, y, z.second), z.weight);
}

// `C` is the type of one coordinate.
#define READ_COLOUR(C, dimensions, position) \
    __image_colour((Image)image, \
                   filtered((Image)image, bits_of(sampler), dimensions, (C##3)position))
#define READ_INTEGERS(C, dimensions, position, is_signed) \
    __image_integers((Image)image, \
                     load_nearest((Image)image, bits_of(sampler), dimensions, (C##3)position), \
                     is_signed)

#define READS_AT(C, kind, dimensions, N, position) \
    BUILTIN float4 read_imagef(IMAGE(kind) image, Sampler sampler, C##N at) { \
        return READ_COLOUR(C, dimensions, position); \
    } \
    BUILTIN half4 read_imageh(IMAGE(kind) image, Sampler sampler, C##N at) { \
        return convert_half4(read_imagef(image, sampler, at)); \
    } \
    BUILTIN int4 read_imagei(IMAGE(kind) image, Sampler sampler, C##N at) { \
        return as_int4(READ_INTEGERS(C, dimensions, position, true)); \
    } \
    BUILTIN uint4 read_imageui(IMAGE(kind) image, Sampler sampler, C##N at) { \
        return READ_INTEGERS(C, dimensions, position, false); \
    }

#define WITHOUT_SAMPLER(R, name, kind, N) \
    BUILTIN R name(IMAGE(kind) image, int##N at) { \
        return name(image, __translate_sampler_initializer(CLK_ADDRESS_NONE), at); \
    }

#define READS(kind, dimensions, N, position) \
    READS_AT(int, kind, dimensions, N, position) \
    WITHOUT_SAMPLER(float4, read_imagef, kind, N) \
    WITHOUT_SAMPLER(half4, read_imageh, kind, N) \
    WITHOUT_SAMPLER(int4, read_imagei, kind, N) \
    WITHOUT_SAMPLER(uint4, read_imageui, kind, N)
EACH_IMAGE(READS)

#define READS_BETWEEN_PIXELS(...) READS_AT(float, __VA_ARGS__)
EACH_SAMPLED_IMAGE(READS_BETWEEN_PIXELS)

#define DEPTH_READ_AT(C, kind, dimensions, N, position) \
    BUILTIN float read_imagef(IMAGE(kind) image, Sampler sampler, C##N at) { \
        return READ_COLOUR(C, dimensions, position).x; \
    }
#define DEPTH_READS(kind, dimensions, N, position) \
    DEPTH_READ_AT(int, kind, dimensions, N, position) \
    DEPTH_READ_AT(float, kind, dimensions, N, position) \
    WITHOUT_SAMPLER(float, read_imagef, kind, N)
EACH_DEPTH_IMAGE(DEPTH_READS)
