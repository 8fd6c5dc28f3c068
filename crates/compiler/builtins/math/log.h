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

HELPER Split split_normal(T x, T origin) {
    U carried = bits(x) + SPLIT_CARRY;
    T mantissa = real((carried & MANTISSA_MASK) + bits((T)M_SQRT1_2));
    return (Split){exponent_from(carried, origin), mantissa - 1};
}

// `f` is always finite. The exponent is -infinity, infinity or NaN where the logarithm is, so the
// formulas that follow need no special cases.
HELPER Split split(T x) {
    T origin = EXPONENT_ORIGIN;
    if (RARE(!is_positive_normal(x))) {
        origin = SELECT(x > 0, x < 1 ? EXPONENT_ORIGIN + MANTISSA : -INF, x == 0 ? INF : NAN);
        x *= POWER_OF_2(MANTISSA);
    }
    return split_normal(x, origin);
}

// addend + log(1 + f) - f. With s = f / (2 + f) and z = s^2,
// log(1 + f) = 2 s + s z P(z) on |s| <= 0.1716: 2^-30.2 / 2^-59.5; and 2 s = f - s f.
HELPER T add_tail_by_quotient(T f, T addend) {
    T s = ratio(f, 2 + f), z = s * s;
#if IS_FLOAT
    T p = POLYNOMIAL(z, 0.66666776f, 0.39977592f, 0.2987049f);
#else
    T p = POLYNOMIAL(z, 0.6666666666666734, 0.39999999999416924, 0.2857142874193876,
        0.22222198615245578, 0.18183562315037627, 0.15314098083978184, 0.14795509236223017);
#endif
    return muladd(s, muladd(z, p, -f), addend);
}

// The same, faster in float by log(1 + f) = f + f^2 P(f) on [-0.293, 0.415]: 2^-24.7.
HELPER T add_tail(T f, T addend) {
#if IS_FLOAT
    T p = POLYNOMIAL(f, -0.4999999f, 0.3333393f, -0.2500186f, 0.19963102f, -0.165677f, 0.14902596f,
        -0.14327179f, 0.08810041f);
    return muladd(f * f, p, addend);
#else
    return add_tail_by_quotient(f, addend);
#endif
}

// addend + log2(1 + f).
HELPER T add_log2(T f, T addend) {
    return muladd(f, LOG2E, muladd(add_tail(f, (T)-0.0), LOG2E, addend));
}

// log x to about 7 more bits than `T` has. With s = 2 f / (2 + f) and z = s^2,
// log(1 + f) = s + s z P(z) on |s| <= 0.344: 2^-35.2 / 2^-66.6.
HELPER Pair precise_log(T x) {
    Split k = split(x);
    T half_f = 0.5f * k.f, inverse = ratio(1, 1 + half_f);
    T s = k.f * inverse;
    T s_low = residual(s, -half_f, k.f - s) * inverse;
    Pair z = exact_product(s, s), cube = exact_product(z.high, s);
#if IS_FLOAT
    T p = POLYNOMIAL(z.high, 0.08333333f, 0.012500305f, 0.0022264444f, 4.7433915e-4f);
#else
    T p = POLYNOMIAL(z.high, 0.08333333333333333, 0.012500000000001538, 0.002232142856985334,
        4.340277852893643e-4, 8.877821467443862e-5, 1.8782944964306556e-5, 4.04423636405281e-6,
        1.0097306261206225e-6);
#endif
    // What the roundings of s, z and the cube lost, each times its derivative.
    T lost = muladd(s_low, muladd(z.high, 0.25f, 1), k.exponent * LN2_LOW);
    if (!IS_FLOAT) lost = muladd(muladd(z.low, s, cube.low), p, lost);
    Pair head = exact_sum(k.exponent * LN2_HIGH, s);
    Pair sum = exact_sum(head.high, muladd(cube.high, p, lost));
    return (Pair){sum.high, sum.low + head.low};
}
