// Half functions that are computed in float. Half's error bounds and range let several use the
// cheaper `half_` forms.
#include "builtin.h"

#define UNARY_BY(name, in_float) BUILTIN half name(half x) { return in_float((float)x); }
#define UNARY(name) UNARY_BY(name, name)
#define BINARY(name) BUILTIN half name(half x, half y) { return name((float)x, (float)y); }
#define WITH(name, Other) BUILTIN half name(half x, Other other) { return name((float)x, other); }

UNARY_BY(exp, half_exp) UNARY_BY(exp2, half_exp2) UNARY_BY(exp10, half_exp10) UNARY(expm1)
UNARY_BY(log, half_log) UNARY_BY(log2, half_log2) UNARY_BY(log10, half_log10) UNARY(log1p)
UNARY_BY(sin, half_sin) UNARY_BY(cos, half_cos) UNARY_BY(tan, half_tan)
UNARY(sinpi) UNARY(cospi) UNARY(tanpi)
UNARY(asin) UNARY(acos) UNARY(atan) BINARY(atan2)
UNARY(asinpi) UNARY(acospi) UNARY(atanpi) BINARY(atan2pi)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(sqrt) UNARY(rsqrt) UNARY(cbrt) BINARY(hypot)
BINARY(pow) BINARY(powr) WITH(pown, int) WITH(rootn, int)
UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma) WITH(lgamma_r, int*)
BINARY(fmod) BINARY(remainder)
UNARY(logb) WITH(ldexp, int) WITH(frexp, int*)

BUILTIN int ilogb(half x) { return ilogb((float)x); }
BUILTIN half remquo(half x, half y, int* quotient) { return remquo((float)x, (float)y, quotient); }

BUILTIN half sincos(half x, half* cos_x) {
    *cos_x = cos(x);
    return sin(x);
}

#define WIDEN(p, n) __builtin_convertvector(p, float##n)
#define NARROW(p, n) __builtin_convertvector(p, half##n)

// No square of a half overflows or underflows in float.
#define DEFINE_GEOMETRIC(n)                                                          \
    BUILTIN half dot(half##n a, half##n b) { return dot(WIDEN(a, n), WIDEN(b, n)); } \
    BUILTIN half length(half##n p) { return fast_length(WIDEN(p, n)); }              \
    BUILTIN half distance(half##n a, half##n b) {                                    \
        return fast_distance(WIDEN(a, n), WIDEN(b, n));                              \
    }                                                                                \
    BUILTIN half##n normalize(half##n p) { return NARROW(normalize(WIDEN(p, n)), n); }

BINARY(dot) UNARY(length) BINARY(distance) UNARY(normalize)
DEFINE_GEOMETRIC(2) DEFINE_GEOMETRIC(3) DEFINE_GEOMETRIC(4)

BUILTIN half3 cross(half3 a, half3 b) { return NARROW(cross(WIDEN(a, 3), WIDEN(b, 3)), 3); }
BUILTIN half4 cross(half4 a, half4 b) { return NARROW(cross(WIDEN(a, 4), WIDEN(b, 4)), 4); }
