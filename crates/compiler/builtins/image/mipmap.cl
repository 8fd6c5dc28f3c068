// cl_khr_mipmap_image and its writes. Each level is an image of its own to the plain functions.
#include "image.h"

// A level that the image lacks stands for its last.
HELPER ImageDescriptor level_of(Image image, uint level) {
    ImageDescriptor view = *image;
    for (uint left = min(level, image->mip_levels - 1); left > 0; left--) {
        view.data += view.row_pitch * view.height * view.depth * view.array_size;
        view.width = max(view.width / 2, 1u);
        view.height = max(view.height / 2, 1u);
        view.depth = max(view.depth / 2, 1u);
        view.row_pitch = (ulong)view.width * pixel_size(image);
        view.slice_pitch = view.row_pitch * view.height;
    }
    return view;
}

// Within the sampler's limits, even for NaN.
HELPER float limited(float lod, Sampler sampler) {
    uint least = bits_of(sampler) >> SAMPLER_LOD_MIN_SHIFT & SAMPLER_LOD_MASK;
    uint most = ~bits_of(sampler) >> SAMPLER_LOD_MAX_SHIFT & SAMPLER_LOD_MASK;
    return fmin(fmax(lod, (float)least / SAMPLER_LOD_UNIT), (float)most / SAMPLER_LOD_UNIT);
}

HELPER uint nearest_level(float lod, Sampler sampler) { return ceil(limited(lod, sampler) + 0.5f) - 1; }

// Gradients are in normalised coordinates. The longer one, in pixels, decides.
HELPER float lod_of(Image image, float3 across, float3 down) {
    float3 size = (float3)(image->width, image->height, image->depth);
    return log2(fmax(dot(across * size, across * size), dot(down * size, down * size))) / 2;
}

HELPER float3 in_space(float x) { return (float3)(x, 0, 0); }
HELPER float3 in_space(float2 x) { return (float3)(x, 0); }
HELPER float3 in_space(float4 x) { return x.xyz; }

#define GRADIENT_1 float
#define GRADIENT_2 float2
#define GRADIENT_3 float4

#define READ(R, name, kind, dimensions, N, body) \
    BUILTIN R name(IMAGE(kind), Sampler, float##N); \
    HELPER R name##_in_level(IMAGE(kind) image, Sampler sampler, float##N at, uint level) { \
        ImageDescriptor view = level_of((Image)image, level); \
        return name((IMAGE(kind))&view, sampler, at); \
    } \
    BUILTIN R name(IMAGE(kind) image, Sampler sampler, float##N at, float lod) { body(R, name) } \
    BUILTIN R name(IMAGE(kind) image, Sampler sampler, float##N at, GRADIENT_##dimensions across, \
                   GRADIENT_##dimensions down) { \
        return name(image, sampler, at, lod_of((Image)image, in_space(across), in_space(down))); \
    }

#define FROM_ONE_LEVEL(R, name) return name##_in_level(image, sampler, at, nearest_level(lod, sampler));
#define FROM_TWO_LEVELS(R, name) \
    bool is_mixed = bits_of(sampler) & SAMPLER_MIP_FILTER_LINEAR; \
    uint level = is_mixed ? (uint)limited(lod, sampler) : nearest_level(lod, sampler); \
    float weight = is_mixed ? limited(lod, sampler) - level : 0; \
    R finer = name##_in_level(image, sampler, at, level); \
    return weight == 0 ? finer : mix(finer, name##_in_level(image, sampler, at, level + 1), weight);

#define WRITE(T, name, kind, N) \
    BUILTIN void name(IMAGE(kind), int##N, T); \
    BUILTIN void name(IMAGE(kind) image, int##N at, int level, T colour) { \
        ImageDescriptor view = level_of((Image)image, level); \
        if ((uint)level < ((Image)image)->mip_levels) name((IMAGE(kind))&view, at, colour); \
    }

#define LEVELS(kind) \
    BUILTIN int get_image_num_mip_levels(IMAGE(kind) image) { return ((Image)image)->mip_levels; }

#define COLOURS(kind, dimensions, N, position) \
    READ(float4, read_imagef, kind, dimensions, N, FROM_TWO_LEVELS) \
    READ(int4, read_imagei, kind, dimensions, N, FROM_ONE_LEVEL) \
    READ(uint4, read_imageui, kind, dimensions, N, FROM_ONE_LEVEL) \
    READ(int4, __read_image_any_sign, kind, dimensions, N, FROM_ONE_LEVEL) \
    WRITE(float4, write_imagef, kind, N) \
    WRITE(int4, write_imagei, kind, N) \
    WRITE(uint4, write_imageui, kind, N) \
    WRITE(int4, __write_image_any_sign, kind, N) \
    LEVELS(kind)
EACH_SAMPLED_IMAGE(COLOURS)

#define DEPTHS(kind, dimensions, N, position) \
    READ(float, read_imagef, kind, dimensions, N, FROM_TWO_LEVELS) \
    WRITE(float, write_imagef, kind, N) \
    LEVELS(kind)
EACH_DEPTH_IMAGE(DEPTHS)
