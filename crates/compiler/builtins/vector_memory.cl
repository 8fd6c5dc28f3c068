// Loads and stores of vectors through pointers to their components, and of values kept as half.
#include "types.h"

// A vector that is aligned only as its components are.
#define LOOSE(T, N) T __attribute__((ext_vector_type(N), aligned(sizeof(T))))

#define LOAD_AND_STORE(N, T) \
    typedef LOOSE(T, N) loose_##T##N; \
    BUILTIN T##N vload##N(size_t i, const T* p) { return *(const loose_##T##N*)(p + N * i); } \
    BUILTIN void vstore##N(T##N x, size_t i, T* p) { *(loose_##T##N*)(p + N * i) = x; }

#define LOADS_AND_STORES(T, ...) \
    EACH_EVEN_WIDTH(LOAD_AND_STORE, T) \
    BUILTIN T##3 vload3(size_t i, const T* p) { \
        p += 3 * i; \
        return (T##3)(p[0], p[1], p[2]); \
    } \
    BUILTIN void vstore3(T##3 x, size_t i, T* p) { \
        p += 3 * i; \
        p[0] = x.x, p[1] = x.y, p[2] = x.z; \
    }
EACH_TYPE(LOADS_AND_STORES)

// The aligned forms give three components the room of four.
#define ROOM(N) (N == 3 ? 4 : N)

#define HALF_LOADS(N, ...) \
    BUILTIN float##N vload_half##N(size_t i, const half* p) { \
        return __builtin_convertvector(vload##N(i, p), float##N); \
    } \
    BUILTIN float##N vloada_half##N(size_t i, const half* p) { \
        return vload_half##N(0, p + ROOM(N) * i); \
    }
EACH_WIDTH(HALF_LOADS)
BUILTIN float vload_half(size_t i, const half* p) { return p[i]; }
BUILTIN float vloada_half(size_t i, const half* p) { return p[i]; }

#define HALF_VECTOR_STORES(N, T, mode) \
    BUILTIN void vstore_half##N##mode(T##N x, size_t i, half* p) { \
        vstore##N(convert_half##N##mode(x), i, p); \
    } \
    BUILTIN void vstorea_half##N##mode(T##N x, size_t i, half* p) { \
        vstore##N(convert_half##N##mode(x), 0, p + ROOM(N) * i); \
    }
#define HALF_STORES(T, mode) \
    EACH_WIDTH(HALF_VECTOR_STORES, T, mode) \
    BUILTIN void vstore_half##mode(T x, size_t i, half* p) { p[i] = convert_half##mode(x); } \
    BUILTIN void vstorea_half##mode(T x, size_t i, half* p) { p[i] = convert_half##mode(x); }
#define HALF_STORES_FROM(T) \
    HALF_STORES(T, ) HALF_STORES(T, _rte) HALF_STORES(T, _rtz) \
    HALF_STORES(T, _rtp) HALF_STORES(T, _rtn)
HALF_STORES_FROM(float)
HALF_STORES_FROM(double)
