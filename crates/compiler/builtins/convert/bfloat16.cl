// cl_intel_bfloat16_conversions. A bfloat16 is the high half of a float.
#include "types.h"

BUILTIN ushort intel_convert_bfloat16_as_ushort(float x) {
    uint bits = as_uint(x), quiet = 0x400000;
    bool is_nan = (bits & INT_MAX) > as_uint(INFINITY);
    return (is_nan ? bits | quiet : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

BUILTIN float intel_convert_as_bfloat16_float(ushort x) { return as_float((uint)x << 16); }

#define EACH_COMPONENT(T, N, convert) \
    T##N result = 0; \
    _Pragma("unroll") for (int i = 0; i < N; i++) result[i] = convert(x[i]); \
    return result;
#define VECTORS(N, ...) \
    BUILTIN ushort##N intel_convert_bfloat16##N##_as_ushort##N(float##N x) { \
        EACH_COMPONENT(ushort, N, intel_convert_bfloat16_as_ushort) \
    } \
    BUILTIN float##N intel_convert_as_bfloat16##N##_float##N(ushort##N x) { \
        EACH_COMPONENT(float, N, intel_convert_as_bfloat16_float) \
    }
EACH_WIDTH(VECTORS)
