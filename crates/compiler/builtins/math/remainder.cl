// Exact remainders.
#include "real.h"

#define Division CAT(Division_, T)
typedef struct {
    T quotient, remainder;
} Division;

// Exact for a / b < 2^MANTISSA: the rounded quotient is at most 1 too large.
HELPER Division divide_short(T a, T b) {
    T quotient = trunc(a / b), remainder = fma(-quotient, b, a);
    bool is_over = remainder < 0;
    return (Division){is_over ? quotient - 1 : quotient, is_over ? remainder + b : remainder};
}

// |x| / |y| rounded down. Of a long quotient, only the 7 low bits are right.
HELPER Division divide(T x, T y) {
    T a = fabs(x), b = fabs(y);
    T short_limit = b * POWER_OF_2(MANTISSA);
    if (RARE((a >= short_limit) & (a < INF) & (b > 0))) {
        // Long division, by b times a power of two that leaves a short quotient.
        T mantissa = real((bits(short_limit) & MANTISSA_MASK) | bits(POWER_OF_2(1 - MANTISSA)));
        do {
            T multiple = mantissa * real(bits(a) & ~MANTISSA_MASK);
            a = divide_short(a, at_least(multiple, 128 * b)).remainder;
        } while (a >= short_limit);
    }
    Division result = divide_short(a, b);
    result.remainder = a < b ? a : result.remainder;
    return result;
}

HELPER Division divide_to_nearest(T x, T y) {
    Division down = divide(x, y);
    T excess = fabs(y) - down.remainder;
    bool is_odd = bits(down.quotient + POWER_OF_2(MANTISSA)) & 1;
    bool rounds_up = (down.remainder > excess) | ((down.remainder == excess) & is_odd);
    return rounds_up ? (Division){down.quotient + 1, -excess} : down;
}

BUILTIN T fmod(T x, T y) { return copysign(divide(x, y).remainder, x); }

BUILTIN T remainder(T x, T y) { return flip_sign(divide_to_nearest(x, y).remainder, bits(x)); }

BUILTIN T remquo(T x, T y, int* quotient) {
    Division nearest = divide_to_nearest(x, y);
    int low_bits = bits(nearest.quotient + POWER_OF_2(MANTISSA)) & 127;
    int with_sign = has_sign_bit(x) != has_sign_bit(y) ? -low_bits : low_bits;
    *quotient = isnan(nearest.remainder) ? 0 : with_sign;
    return flip_sign(nearest.remainder, bits(x));
}

#if IS_FLOAT
#include "remainder.cl"
#endif
