// Logarithms and inverse hyperbolic functions.
#include "real.h"
#include "log.h"

BUILTIN T log(T x) {
    if (IS_GPU_FLOAT && IS_RELAXED) return gpu_log2(x) * LN2;
    Split k = split(x);
    return muladd(k.exponent, LN2, add_tail(k.f, k.f));
}

BUILTIN T log2(T x) {
    if (IS_GPU_FLOAT && IS_RELAXED) return gpu_log2(x);
    Split k = split(x);
    return add_log2(k.f, k.exponent);
}

// Adds the exponent's part last, so that powers of ten give integers.
BUILTIN T log10(T x) {
    Split k = split(x);
    T small_terms = muladd(add_tail(k.f, (T)-0.0), (T)M_LOG10E, k.exponent * LOG10_2_LOW);
    return muladd(k.exponent, LOG10_2_HIGH, muladd(k.f, (T)M_LOG10E, small_terms));
}

// log(1 + x) + doublings ln 2, with the sign of zero lost.
HELPER T log1p_doubled(T x, T doublings) {
    T origin = EXPONENT_ORIGIN - doublings, sum = 1 + x;
    // Past this the 1 is lost anyway, and 2^-exponent could be denormal.
    if (RARE(!(sum > 0 && sum < POWER_OF_2(BIAS - 2)))) {
        origin = sum == 0 ? INF : sum > 0 ? (sum < INF ? origin - 4 : -INF) : NAN;
        x = sum > 0 && sum < INF ? x / 16 : 0;
        sum = 1 + x;
    }
    U carried = bits(sum) + SPLIT_CARRY;
    T exponent = exponent_from(carried, origin);
    T scale = real(2 * bits((T)1) - (carried & ~MANTISSA_MASK));
    T f = muladd(x, scale, scale - 1);
    return muladd(exponent, LN2_HIGH, f) + add_tail_by_quotient(f, exponent * LN2_LOW);
}

BUILTIN T log1p(T x) { return copysign(log1p_doubled(x, 0), x); }

// Past this, asinh x and acosh x are log(2 x).
#define HYPERBOLA_IS_LINE POWER_OF_2(MANTISSA + 3)

BUILTIN T asinh(T x) {
    T a = fabs(x), square = a * a;
    bool is_far = a > HYPERBOLA_IS_LINE;
    T near = a + ratio(square, 1 + sqrt(square + 1));
    return copysign(log1p_doubled(is_far ? a : near, is_far), x);
}

BUILTIN T acosh(T x) {
    T t = at_least(x, 0) - 1;
    bool is_far = t > HYPERBOLA_IS_LINE;
    T near = t + sqrt(muladd(t, t, 2 * t));
    return log1p_doubled(is_far ? t : near, is_far);
}

BUILTIN T atanh(T x) {
    T a = fabs(x);
    return copysign(0.5f * log1p_doubled(2 * a / (1 - a), 0), x);
}

#if IS_FLOAT
#include "log.cl"
#endif
