// Math functions of a few instructions, for all three types.
#include "real.h"

// Parentheses keep a name from the macro of real.h. Half has few vector instructions, so `WORK` is
// float for it; every result here is exact or rounded once either way.
#define DEFINE_BASIC(T, WORK, BELOW_1, BELOW_HALF)                                      \
    BUILTIN T (fabs)(T x) { return fabs(x); }                                           \
    BUILTIN T (copysign)(T x, T y) { return copysign(x, y); }                           \
    BUILTIN T (floor)(T x) { return floor((WORK)x); }                                   \
    BUILTIN T (trunc)(T x) { return trunc((WORK)x); }                                   \
    BUILTIN T (rint)(T x) { return rint((WORK)x); }                                     \
    BUILTIN T ceil(T x) { return __builtin_elementwise_ceil((WORK)x); }                 \
    BUILTIN T round(T x) { return trunc(x + copysign(BELOW_HALF, (WORK)x)); }           \
    BUILTIN T fmax(T x, T y) { return __builtin_elementwise_maxnum((WORK)x, (WORK)y); } \
    BUILTIN T fmin(T x, T y) { return __builtin_elementwise_minnum((WORK)x, (WORK)y); } \
    BUILTIN T fdim(T x, T y) { return x <= y ? 0 : x - y; }                             \
    BUILTIN T maxmag(T x, T y) {                                                        \
        return SELECT(fabs(x) > fabs(y), x, SELECT(fabs(y) > fabs(x), y, fmax(x, y)));  \
    }                                                                                   \
    BUILTIN T minmag(T x, T y) {                                                        \
        return SELECT(fabs(x) < fabs(y), x, SELECT(fabs(y) < fabs(x), y, fmin(x, y)));  \
    }                                                                                   \
    BUILTIN T mad(T a, T b, T c) {                                                      \
        _Pragma("OPENCL FP_CONTRACT ON") return a * b + c;                              \
    }                                                                                   \
    BUILTIN T modf(T x, T* whole) {                                                     \
        WORK integer = trunc((WORK)x);                                                  \
        *whole = integer;                                                               \
        return copysign(x == integer ? 0 : x - integer, (WORK)x);                       \
    }                                                                                   \
    BUILTIN T fract(T x, T* whole) {                                                    \
        WORK below = floor((WORK)x), part = x - below;                                  \
        *whole = below;                                                                 \
        part = part > BELOW_1 ? BELOW_1 : part;                                         \
        /* Only zeros and infinities are their own doubles. */                          \
        return (WORK)x + x == x ? copysign((WORK)0, (WORK)x) : part;                    \
    }                                                                                   \
    BUILTIN T nan(UNSIGNED(T) code) { return FROM_BITS(T, code | BITS_OF(T, NAN)); }    \
    BUILTIN T nextafter(T x, T y) {                                                     \
        UNSIGNED(T) least = BITS_OF(T, copysign((T)0, y)) | 1;                          \
        UNSIGNED(T) next = BITS_OF(T, x) + ((x < y) == (x > 0) ? 1 : -1);               \
        T stepped = FROM_BITS(T, x == 0 ? least : next);                                \
        return SELECT(x == y, y, SELECT(__builtin_isunordered(x, y), x + y, stepped));  \
    }

DEFINE_BASIC(half, float, 0x1.ffcp-1f, 0x1.fffffep-2f)
DEFINE_BASIC(float, float, 0x1.fffffep-1f, 0x1.fffffep-2f)
DEFINE_BASIC(double, double, 0x1.fffffffffffffp-1, 0x1.fffffffffffffp-2)

BUILTIN float (fma)(float a, float b, float c) { return fma(a, b, c); }
BUILTIN double (fma)(double a, double b, double c) { return fma(a, b, c); }

// The product is exact in float. Rounding an inexact sum to its odd neighbour keeps the second
// rounding, to half, from meeting a false tie.
BUILTIN half (fma)(half a, half b, half c) {
    if (__ferrule_is_gpu()) return fma(a, b, c);
    float product = (float)a * b, addend = c, sum = product + addend;
    float addend_part = sum - product;
    float error = (product - (sum - addend_part)) + (addend - addend_part);
    uint toward_0 = bits(sum) - ((bits(sum) ^ bits(error)) >> 31);
    return fabs(error) > 0 ? real(toward_0 | 1) : sum;
}
