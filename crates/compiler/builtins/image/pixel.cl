// From the bytes of a pixel to its colour, and back.
#include "image.h"
#include "srgb.h"

// An image made from host memory or a buffer is aligned to its channels, maybe to no more.
typedef ushort __attribute__((aligned(1))) loose_ushort;
typedef uint __attribute__((aligned(1))) loose_uint;
typedef uint2 __attribute__((aligned(1))) loose_uint2;
typedef uint4 __attribute__((aligned(1))) loose_uint4;

HELPER uint4 to_unsigned(float4 x) { return as_uint4(__builtin_convertvector(x, int4)); }
HELPER float4 to_float(int4 x) { return __builtin_convertvector(x, float4); }

HELPER int4 sign_extended(Image image, uint4 channels) {
    uint spare = 32 - 8 * channel_size(image);
    return as_int4(channels << spare) >> spare;
}

// Each channel, zero-extended. Outside the image all are zero, which every format reads as its
// border colour.
uint4 __image_load(Image image, int3 at, bool is_inside) {
    uint4 words = 0;
    if (is_inside) {
        global void* pixel = pixel_at(image, at);
        switch (pixel_size(image)) {
            case 1: words.x = *(global uchar*)pixel; break;
            case 2: words.x = *(global loose_ushort*)pixel; break;
            case 4: words.x = *(global loose_uint*)pixel; break;
            case 8: words.xy = *(global loose_uint2*)pixel; break;
            default: words = *(global loose_uint4*)pixel;
        }
    }
    uint x = words.x, y = words.y;
    if (has_type(image, PACKED))
        return (uint4)x >> packed_shifts(image) & to_unsigned(unit_of(image));
    if (channel_size(image) == 1) return (uint4)(x & 255, x >> 8 & 255, x >> 16 & 255, x >> 24);
    if (channel_size(image) == 2) return (uint4)(x & 65535, x >> 16, y & 65535, y >> 16);
    return words;
}

// Normalised channels stay unscaled, so that a filter scales only its result.
float4 __image_decode(Image image, uint4 channels) {
    if (image->channel_type == CLK_FLOAT) return as_float4(channels);
    if (image->channel_type == CLK_HALF_FLOAT)
        return __builtin_convertvector(as_half4(__builtin_convertvector(channels, ushort4)),
                                       float4);
    if (has_type(image, SIGNED_NORMALISED)) {
        int least = channel_size(image) == 1 ? -CHAR_MAX : -SHRT_MAX;
        return to_float(__builtin_elementwise_max(sign_extended(image, channels), (int4)least));
    }
    if (has_order(image, SRGB))
        return (float4)(LINEAR_OF_SRGB[channels.x], LINEAR_OF_SRGB[channels.y],
                        LINEAR_OF_SRGB[channels.z], (int)channels.w);
    return to_float(as_int4(channels));
}

HELPER uint4 to_rgba(Image image, uint4 stored, uint one) {
    switch (image->channel_order) {
        case CLK_R:
        case CLK_DEPTH: return (uint4)(stored.x, 0, 0, one);
        case CLK_A: return (uint4)(0, 0, 0, stored.x);
        case CLK_RG: return (uint4)(stored.xy, 0, one);
        case CLK_RA: return (uint4)(stored.x, 0, 0, stored.y);
        case CLK_RGB: return (uint4)(stored.xyz, one);
        case CLK_LUMINANCE: return (uint4)(stored.xxx, one);
        case CLK_INTENSITY: return stored.x;
        case CLK_BGRA:
        case CLK_sBGRA: return stored.zyxw;
        case CLK_ARGB: return stored.yzwx;
        case CLK_ABGR: return stored.wzyx;
        default: return stored;
    }
}

float4 __image_colour(Image image, float4 decoded) {
    if (!has_type(image, FLOATING)) decoded *= 1 / unit_of(image);
    return as_float4(to_rgba(image, as_uint4(decoded), as_uint(1.0f)));
}

uint4 __image_integers(Image image, uint4 channels, bool is_signed) {
    return to_rgba(image, is_signed ? as_uint4(sign_extended(image, channels)) : channels, 1);
}

HELPER uint4 to_stored_order(Image image, uint4 rgba) {
    if (has_order(image, BLUE_FIRST)) return rgba.zyxw;
    switch (image->channel_order) {
        case CLK_A:
        case CLK_ABGR: return rgba.wzyx;
        case CLK_RA: return rgba.xwww;
        case CLK_ARGB: return rgba.wxyz;
        default: return rgba;
    }
}

// Takes the low bits of each channel. A write outside the image is dropped, as GPUs drop it.
void __image_store(Image image, int3 at, uint4 rgba) {
    if (!contains(image, at)) return __ferrule_mark_outside_image(at.x, at.y, at.z);
    uint4 words = to_stored_order(image, rgba), c = words;
    if (has_type(image, PACKED)) {
        c <<= packed_shifts(image);
        words.x = c.x | c.y | c.z | (image->channel_order == CLK_RGBA ? c.w : 0);
    } else if (channel_size(image) == 1) {
        words.x = (c.x & 255) | (c.y & 255) << 8 | (c.z & 255) << 16 | c.w << 24;
    } else if (channel_size(image) == 2) {
        words.xy = (uint2)((c.x & 65535) | c.y << 16, (c.z & 65535) | c.w << 16);
    }
    global void* pixel = pixel_at(image, at);
    switch (pixel_size(image)) {
        case 1: *(global uchar*)pixel = words.x; break;
        case 2: *(global loose_ushort*)pixel = words.x; break;
        case 4: *(global loose_uint*)pixel = words.x; break;
        case 8: *(global loose_uint2*)pixel = words.xy; break;
        default: *(global loose_uint4*)pixel = words;
    }
}

// The curve's power is a polynomial in the fourth root, within 0.005 of one step of 255.
HELPER float3 to_srgb(float3 linear) {
    float3 x = __builtin_elementwise_sqrt(__builtin_elementwise_sqrt(linear < 1 ? linear : 1));
    float3 curve = -0.061700041f + x * (0.16534432f + x * (1.2439618f + x * (-0.55891129f +
                   x * (0.27524421f - x * 0.06395f))));
    return linear > 0.0031308f ? curve : linear * 12.92f;
}

uint4 __image_encode(Image image, float4 colour) {
    if (image->channel_type == CLK_FLOAT) return as_uint4(colour);
    if (image->channel_type == CLK_HALF_FLOAT)
        return __builtin_convertvector(as_ushort4(__builtin_convertvector(colour, half4)), uint4);
    if (has_order(image, SRGB)) colour.xyz = to_srgb(colour.xyz);
    float least = 0;
    if (has_type(image, SIGNED_NORMALISED)) {
        least = channel_size(image) == 1 ? CHAR_MIN : SHRT_MIN;
        colour = colour == colour ? colour : 0;
    }
    float4 unit = unit_of(image), scaled = colour * unit;
    scaled = scaled > least ? scaled : least;
    scaled = scaled < unit ? scaled : unit;
    // The sum is rounded to a whole number, which its low bits hold.
    const float magic = 0x1.8p23f;
    return as_uint4(scaled + magic) - as_uint(magic);
}
