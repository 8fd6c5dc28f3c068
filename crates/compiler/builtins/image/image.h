// What the image functions share.
//
// Formats and samplers are the same for all work-items, and constants in a specialised kernel, so
// branching on them is free.
#pragma once
#include "builtin.h"

typedef const private ImageDescriptor* Image;

// How a built-in's definition spells an image parameter of any access, and a sampler.
#define IMAGE(kind) private struct ocl_##kind*
typedef private struct ocl_sampler* Sampler;

struct ocl_image1d;
struct ocl_image1d_array;
struct ocl_image1d_buffer;
struct ocl_image2d;
struct ocl_image2d_array;
struct ocl_image2d_array_depth;
struct ocl_image2d_depth;
struct ocl_image3d;

#define CHANNEL_TYPE(type) (1u << (type - CLK_SNORM_INT8))
#define CHANNEL_ORDER(order) (1u << (order - CLK_R))

// `types` and `orders` are sets made by the macros above.
HELPER bool has_type(Image image, uint types) { return CHANNEL_TYPE(image->channel_type) & types; }
HELPER bool has_order(Image image, uint orders) {
    return CHANNEL_ORDER(image->channel_order) & orders;
}

#define SHORT_PACKED (CHANNEL_TYPE(CLK_UNORM_SHORT_565) | CHANNEL_TYPE(CLK_UNORM_SHORT_555))
#define PACKED \
    (SHORT_PACKED | CHANNEL_TYPE(CLK_UNORM_INT_101010) | CHANNEL_TYPE(CLK_UNORM_INT_101010_2))
#define SIGNED_NORMALISED (CHANNEL_TYPE(CLK_SNORM_INT8) | CHANNEL_TYPE(CLK_SNORM_INT16))
#define FLOATING (CHANNEL_TYPE(CLK_HALF_FLOAT) | CHANNEL_TYPE(CLK_FLOAT))
#define SRGB (CHANNEL_ORDER(CLK_sRGBA) | CHANNEL_ORDER(CLK_sBGRA))
#define BLUE_FIRST (CHANNEL_ORDER(CLK_BGRA) | CHANNEL_ORDER(CLK_sBGRA))

// Here the channels of a packed format count as one.
HELPER uint channel_size(Image image) {
    uint bytes = CHANNEL_TYPE(CLK_SNORM_INT8) | CHANNEL_TYPE(CLK_UNORM_INT8) |
                 CHANNEL_TYPE(CLK_SIGNED_INT8) | CHANNEL_TYPE(CLK_UNSIGNED_INT8);
    uint shorts = CHANNEL_TYPE(CLK_SNORM_INT16) | CHANNEL_TYPE(CLK_UNORM_INT16) |
                  CHANNEL_TYPE(CLK_SIGNED_INT16) | CHANNEL_TYPE(CLK_UNSIGNED_INT16) |
                  CHANNEL_TYPE(CLK_HALF_FLOAT) | SHORT_PACKED;
    return has_type(image, bytes) ? 1 : has_type(image, shorts) ? 2 : 4;
}

HELPER uint pixel_size(Image image) {
    uint twos = CHANNEL_ORDER(CLK_RG) | CHANNEL_ORDER(CLK_RA);
    uint fours = CHANNEL_ORDER(CLK_RGBA) | CHANNEL_ORDER(CLK_ARGB) | CHANNEL_ORDER(CLK_ABGR) |
                 BLUE_FIRST | SRGB;
    uint channels = has_type(image, PACKED)   ? 1
                    : has_order(image, fours) ? 4
                    : has_order(image, twos)  ? 2
                                              : 1;
    return channels * channel_size(image);
}

// The stored value that stands for 1.0 in each channel of a normalised format.
HELPER float4 unit_of(Image image) {
    if (has_type(image, SHORT_PACKED))
        return (float4)(31, image->channel_type == CLK_UNORM_SHORT_565 ? 63 : 31, 31, 1);
    if (has_type(image, PACKED)) return (float4)(1023, 1023, 1023, 3);
    return (channel_size(image) == 1 ? UCHAR_MAX : USHRT_MAX) >> has_type(image, SIGNED_NORMALISED);
}

// The lowest bit of each channel of a packed format.
HELPER uint4 packed_shifts(Image image) {
    if (has_type(image, SHORT_PACKED))
        return (uint4)(image->channel_type == CLK_UNORM_SHORT_565 ? 11 : 10, 5, 0, 0);
    return image->channel_type == CLK_UNORM_INT_101010 ? (uint4)(20, 10, 0, 0)
                                                       : (uint4)(22, 12, 2, 0);
}

// A position's `z` is the slice or the layer.
HELPER bool contains(Image image, int3 at) {
    return ((uint)at.x < image->width) & ((uint)at.y < image->height) &
           ((uint)at.z < image->depth * image->array_size);
}

HELPER global void* pixel_at(Image image, int3 at) {
    int size = pixel_size(image);
    // Offsets of 32 bits make gathers twice as wide.
    if (__ferrule_is_narrow())
        return image->data +
               (at.z * (int)image->slice_pitch + at.y * (int)image->row_pitch + at.x * size);
    return image->data +
           (at.z * (long)image->slice_pitch + at.y * (long)image->row_pitch + (long)at.x * size);
}

// Calls `M(kind, dimensions, coordinate width, position)` for each kind of colour image. `position`
// makes three coordinates of `at`, with the slice or the layer last.
#define EACH_SAMPLED_IMAGE(M) \
    M(image1d, 1, , (at, 0, 0)) \
    M(image1d_array, 1, 2, (at.x, 0, at.y)) \
    M(image2d, 2, 2, (at, 0)) \
    M(image2d_array, 2, 4, (at.xyz)) \
    M(image3d, 3, 4, (at.xyz))
#define EACH_IMAGE(M) EACH_SAMPLED_IMAGE(M) M(image1d_buffer, 1, , (at, 0, 0))
#define EACH_DEPTH_IMAGE(M) M(image2d_depth, 2, 2, (at, 0)) M(image2d_array_depth, 2, 4, (at.xyz))

HELPER uint bits_of(Sampler sampler) { return (ulong)sampler; }

// The steps of a read, from `pixel.cl`. Until the last, channels are in their stored order.
uint4 __image_load(Image image, int3 at, bool is_inside);
float4 __image_decode(Image image, uint4 channels);
float4 __image_colour(Image image, float4 decoded);
uint4 __image_integers(Image image, uint4 channels, bool is_signed);

// The steps of a write.
uint4 __image_encode(Image image, float4 colour);
void __image_store(Image image, int3 at, uint4 rgba);
