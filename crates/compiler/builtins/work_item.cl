// Work-item functions.
#include "primitives.h"

#define QUERY __attribute__((overloadable, const))
// Each operand is read, so that the launch block sees only loads at constant offsets.
#define BY_DIMENSION(x, y, z, other) pick(dimension, x, y, z, other)
#define HEADER(field, other) \
    BY_DIMENSION(__ferrule_launch()->field[0], __ferrule_launch()->field[1], \
                 __ferrule_launch()->field[2], other)

static size_t pick(uint dimension, size_t x, size_t y, size_t z, size_t other) {
    return dimension == 0 ? x : dimension == 1 ? y : dimension == 2 ? z : other;
}

uint QUERY get_work_dim(void) { return __ferrule_launch()->work_dim; }
size_t QUERY get_global_offset(uint dimension) { return HEADER(global_offset, 0); }
size_t QUERY get_global_size(uint dimension) { return HEADER(global_size, 1); }
size_t QUERY get_num_groups(uint dimension) { return HEADER(num_groups, 1); }
size_t QUERY get_local_size(uint dimension) { return HEADER(local_size, 1); }
size_t QUERY get_enqueued_local_size(uint dimension) { return HEADER(enqueued_local_size, 1); }

size_t QUERY get_local_id(uint dimension) {
    return BY_DIMENSION(__ferrule_local_id_x(), __ferrule_local_id_y(), __ferrule_local_id_z(), 0);
}

size_t QUERY get_group_id(uint dimension) {
    return HEADER(first_group, 0) +
           BY_DIMENSION(__ferrule_group_id_x(), __ferrule_group_id_y(), __ferrule_group_id_z(), 0);
}

size_t QUERY get_global_id(uint dimension) {
    return BY_DIMENSION(__ferrule_global_id_x(), __ferrule_global_id_y(), __ferrule_global_id_z(), 0);
}

static size_t id_without_offset(uint dimension) {
    return get_global_id(dimension) - get_global_offset(dimension);
}

size_t QUERY get_global_linear_id(void) {
    return (id_without_offset(2) * get_global_size(1) + id_without_offset(1)) * get_global_size(0) +
           id_without_offset(0);
}

size_t QUERY get_local_linear_id(void) {
    return ((int)get_local_id(2) * (int)get_local_size(1) + (int)get_local_id(1)) *
               (int)get_local_size(0) + (int)get_local_id(0);
}
