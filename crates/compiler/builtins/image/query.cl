// The functions that describe an image.
#include "image.h"

#define QUERY(R, name, kind, ...) \
    BUILTIN R name(IMAGE(kind) handle) { \
        Image image = (Image)handle; \
        return (R)(__VA_ARGS__); \
    }

#define QUERIES(kind, ...) \
    QUERY(int, get_image_width, kind, image->width) \
    QUERY(int, get_image_channel_order, kind, image->channel_order) \
    QUERY(int, get_image_channel_data_type, kind, image->channel_type)
EACH_IMAGE(QUERIES)
EACH_DEPTH_IMAGE(QUERIES)

#define PLANE_QUERIES(kind, ...) \
    QUERY(int, get_image_height, kind, image->height) \
    QUERY(int2, get_image_dim, kind, image->width, image->height)
PLANE_QUERIES(image2d)
PLANE_QUERIES(image2d_array)
EACH_DEPTH_IMAGE(PLANE_QUERIES)

QUERY(int, get_image_height, image3d, image->height)
QUERY(int, get_image_depth, image3d, image->depth)
QUERY(int4, get_image_dim, image3d, image->width, image->height, image->depth, 0)

QUERY(size_t, get_image_array_size, image1d_array, image->array_size)
QUERY(size_t, get_image_array_size, image2d_array, image->array_size)
QUERY(size_t, get_image_array_size, image2d_array_depth, image->array_size)
