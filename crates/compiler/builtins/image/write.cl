// The functions that write images.
#include "image.h"

HELPER uint4 saturated(Image image, uint4 x) {
    return __builtin_elementwise_min(x, (uint4)(UINT_MAX >> (32 - 8 * channel_size(image))));
}

HELPER uint4 saturated(Image image, int4 x) {
    int4 most = INT_MAX >> (32 - 8 * channel_size(image));
    return as_uint4(__builtin_elementwise_max(__builtin_elementwise_min(x, most), ~most));
}

#define WRITE(name, kind, N, position, T, channels) \
    BUILTIN void name(IMAGE(kind) handle, int##N at, T colour) { \
        Image image = (Image)handle; \
        __image_store(image, (int3)position, channels); \
    }

#define WRITES(kind, dimensions, N, position) \
    WRITE(write_imagef, kind, N, position, float4, __image_encode(image, colour)) \
    WRITE(write_imageh, kind, N, position, half4, __image_encode(image, convert_float4(colour))) \
    WRITE(write_imagei, kind, N, position, int4, saturated(image, colour)) \
    WRITE(write_imageui, kind, N, position, uint4, saturated(image, colour))
EACH_IMAGE(WRITES)

#define DEPTH_WRITE(kind, dimensions, N, position) \
    WRITE(write_imagef, kind, N, position, float, __image_encode(image, colour))
EACH_DEPTH_IMAGE(DEPTH_WRITE)
