// The core of the logarithms: x = 2^exponent (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)).

#define Split CAT(Split_, T)
typedef struct {
    T exponent, f;
} Split;

// Added to a number's bits, this carries into the exponent where the mantissa reaches sqrt(2).
#define SPLIT_CARRY (bits((T)1) - bits((T)M_SQRT1_2))
#define EXPONENT_ORIGIN (POWER_OF_2(MANTISSA) + BIAS)

// Converts by filling a mantissa, as few CPUs can convert vectors of 64-bit integers.
HELPER T exponent_from(U pattern, T origin) {
    return real(pattern >> MANTISSA | bits(POWER_OF_2(MANTISSA))) - origin;
}

// `f` is always finite. The exponent is -infinity, infinity or NaN where the logarithm is, so the
// formulas that follow need no special cases.
HELPER Split split(T x) {
    T origin = EXPONENT_ORIGIN;
    if (RARE(bits(x) - bits(LEAST_NORMAL) >= bits(INF) - bits(LEAST_NORMAL))) {
        origin = SELECT(x > 0, x < 1 ? EXPONENT_ORIGIN + MANTISSA : -INF, x == 0 ? INF : NAN);
        x *= POWER_OF_2(MANTISSA);
    }
    U carried = bits(x) + SPLIT_CARRY;
    T mantissa = real((carried & MANTISSA_MASK) + bits((T)M_SQRT1_2));
    return (Split){exponent_from(carried, origin), mantissa - 1};
}

// log x to about 7 more bits than `T` has. With s = f / (2 + f) and z = s^2,
// log(1 + f) = 2 s + s z P(z) on |s| <= 0.1716: 2^-35.2 / 2^-66.6.
HELPER Pair precise_log(T x) {
    Split k = split(x);
    T inverse = ratio(1, 2 + k.f);
    T s = k.f * inverse;
    T s_low = residual(-s, k.f, muladd(s, -2, k.f)) * inverse;
    Pair z = exact_product(s, s);
    Pair cube = exact_product(z.high, s);
#if IS_FLOAT
    T p = POLYNOMIAL(z.high, 0.6666666f, 0.40000975f, 0.2849849f, 0.24286164f);
#else
    T p = POLYNOMIAL(z.high, 0.6666666666666666, 0.4000000000000492, 0.28571428569412277,
        0.22222222606815453, 0.1818177836532503, 0.1538698851475993, 0.1325215371772825,
        0.13234741262688224);
#endif
    // What the roundings of s, z and the cube lost, each times its derivative.
    T lost = muladd(s_low, muladd(z.high, 2, 2), k.exponent * LN2_LOW);
#if !IS_FLOAT
    lost = muladd(muladd(z.low, s, cube.low), p, lost);
#endif
    Pair head = exact_sum(k.exponent * LN2_HIGH, 2 * s);
    Pair sum = exact_sum(head.high, muladd(cube.high, p, lost));
    return (Pair){sum.high, sum.low + head.low};
}
