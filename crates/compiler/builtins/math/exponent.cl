// Functions that take a number apart or put one together.
#include "real.h"

// x with a denormal scaled into the normal range, and the exponent of the original.
HELPER T normalise(T x, private int* exponent) {
    bool is_denormal = fabs(x) < LEAST_NORMAL;
    T normal = x * (is_denormal ? POWER_OF_2(MANTISSA) : 1);
    *exponent = (int)(bits(fabs(normal)) >> MANTISSA) - (is_denormal ? BIAS + MANTISSA : BIAS);
    return normal;
}

BUILTIN T frexp(T x, int* exponent) {
    int found;
    T normal = normalise(x, &found);
    U kept = bits(normal) & (SIGN_BIT | MANTISSA_MASK);
    bool is_ordinary = is_positive_normal(fabs(normal));
    *exponent = is_ordinary ? found + 1 : 0;
    return is_ordinary ? real(kept | bits((T)0.5f)) : x;
}

BUILTIN int ilogb(T x) {
    int exponent;
    normalise(x, &exponent);
    _Static_assert(FP_ILOGBNAN == INT_MAX, "NaN and infinity share a case");
    return x == 0 ? FP_ILOGB0 : is_finite(x) ? exponent : INT_MAX;
}

BUILTIN T logb(T x) {
    int exponent;
    normalise(x, &exponent);
    return SELECT(x == 0, -INF, SELECT(is_finite(x), (T)exponent, x * x));
}

BUILTIN T ldexp(T x, int n) {
    if (!RARE(n < 1 - BIAS || n > BIAS)) return x * POWER_OF_2(n);
    // Three factors span every exponent. The largest go last, so a step that rounds to a denormal
    // is either the final one or followed by an underflow to 0.
    int steps[3];
#pragma unroll
    for (int i = 0; i < 3; i++) {
        steps[i] = __builtin_elementwise_min(__builtin_elementwise_max(n, 1 - BIAS), BIAS);
        n -= steps[i];
    }
    return x * POWER_OF_2(steps[2]) * POWER_OF_2(steps[1]) * POWER_OF_2(steps[0]);
}

#if IS_FLOAT
#include "exponent.cl"
#endif
