// Exact remainders.
#include "real.h"

// Exact for a / b < 2^MANTISSA: the rounded quotient is at most 1 too large.
HELPER T short_remainder(T a, T b) {
    T remainder = fma(-trunc(a / b), b, a);
    return remainder < 0 ? remainder + b : remainder;
}

// Takes multiples of 128 b from a until a / b < 2^(MANTISSA - 1), by long division.
HELPER T shorten(T a, T b) {
    T limit = b * POWER_OF_2(MANTISSA - 1);
    if (RARE((a >= limit) & (a < INF) & (b > 0))) {
        // The factor makes any denormal b normal.
        U fraction = bits(b < 1 ? 2 * limit : b) & MANTISSA_MASK;
        T mantissa = real(fraction | bits(POWER_OF_2(1 - MANTISSA)));
        do {
            T multiple = mantissa * real(bits(a) & ~MANTISSA_MASK);
            a = short_remainder(a, at_least(multiple, 128 * b));
        } while (a >= limit);
    }
    return a;
}

BUILTIN T fmod(T x, T y) {
    T b = fabs(y), a = shorten(fabs(x), b);
    return copysign(SELECT(a < b, a, short_remainder(a, b)), x);
}

BUILTIN T remquo(T x, T y, int* quotient_bits) {
    T b = fabs(y), a = shorten(fabs(x), b);
    T quotient = rint(a / b), remainder = SELECT(quotient == 0, a, fma(-quotient, b, a));
    // The division may have rounded to a false tie.
    bool is_off = 2 * fabs(remainder) > b;
    quotient = SELECT(is_off, quotient + copysign((T)1, remainder), quotient);
    remainder = SELECT(is_off, remainder - copysign(b, remainder), remainder);
    int low_bits = bits(quotient + ROUNDER) & 127;
    int with_sign = has_sign_bit(x) != has_sign_bit(y) ? -low_bits : low_bits;
    *quotient_bits = isnan(remainder) ? 0 : with_sign;
    return flip_sign(remainder, bits(x));
}

BUILTIN T remainder(T x, T y) {
    int unused;
    return remquo(x, y, &unused);
}

#if IS_FLOAT
#include "remainder.cl"
#endif
