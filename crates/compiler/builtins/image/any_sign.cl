// SPIR-V need not say whether a pixel's integers are signed. The image's format then decides.
#include "image.h"

HELPER bool is_signed(Image image) {
    return image->channel_type >= CLK_SIGNED_INT8 && image->channel_type <= CLK_SIGNED_INT32;
}

#define READ_ANY_SIGN(kind, parameters, ...) \
    BUILTIN int4 read_imagei parameters; \
    BUILTIN uint4 read_imageui parameters; \
    BUILTIN int4 __read_image_any_sign parameters { \
        return is_signed((Image)image) ? read_imagei(__VA_ARGS__) \
                                       : as_int4(read_imageui(__VA_ARGS__)); \
    }
#define SAMPLED(C, kind, dimensions, N, position) \
    READ_ANY_SIGN(kind, (IMAGE(kind) image, Sampler sampler, C##N at), image, sampler, at)
#define SAMPLED_ANYWHERE(...) SAMPLED(int, __VA_ARGS__) SAMPLED(float, __VA_ARGS__)
EACH_SAMPLED_IMAGE(SAMPLED_ANYWHERE)

#define UNSAMPLED(kind, dimensions, N, position) \
    READ_ANY_SIGN(kind, (IMAGE(kind) image, int##N at), image, at) \
    BUILTIN void write_imagei(IMAGE(kind) image, int##N at, int4 colour); \
    BUILTIN void write_imageui(IMAGE(kind) image, int##N at, uint4 colour); \
    BUILTIN void __write_image_any_sign(IMAGE(kind) image, int##N at, int4 colour) { \
        if (is_signed((Image)image)) write_imagei(image, at, colour); \
        else write_imageui(image, at, as_uint4(colour)); \
    }
EACH_IMAGE(UNSAMPLED)
