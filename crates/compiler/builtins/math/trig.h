// The core of the trigonometric functions: an angle is a number of quarter turns plus |r| <= pi /
// 4.

#define Angle CAT(Angle_, T)
typedef struct {
    T r;
    U quarters;  // only the two low bits count
} Angle;

// With z = r^2, sin r = r + r z P(z): 2^-27.6 / 2^-57.9, and cos r = 1 + z P(z): 2^-32.5 / 2^-63.7.
// Float's interval is |r| <= 0.81, because its count of quarter turns is a little off near the
// limit.
HELPER T sin_near_0(T r) {
    T z = r * r;
#if IS_FLOAT
    T p = POLYNOMIAL(z, -0.16666652f, 0.008332011f, -1.949505e-4f);
#else
    T p = POLYNOMIAL(z, -0.1666666666666663, 0.00833333333332184, -1.9841269829358344e-4,
        2.7557313538340596e-6, -2.505073433981525e-8, 1.589542885862794e-10);
#endif
    return muladd(r * z, p, r);
}

HELPER T cos_near_0(T r) {
#if IS_FLOAT
    return POLYNOMIAL(r * r, 1, -0.5f, 0.04166664f, -0.0013887126f, 2.4411202e-5f);
#else
    return POLYNOMIAL(r * r, 1, -0.5, 0.041666666666666595, -0.001388888888887332,
        2.480158728897848e-5, -2.755731420799428e-7, 2.0875703916568803e-9,
        -1.1358661533923618e-11);
#endif
}

// Both polynomials run whatever the quadrant, so a kernel that takes the sine and the cosine of one
// angle pays for little more than one of them.
HELPER T sine(Angle a) {
    T s = sin_near_0(a.r), c = cos_near_0(a.r);
    return flip_sign(a.quarters & 1 ? c : s, a.quarters << (BITS(T) - 2));
}

HELPER T cosine(Angle a) {
    T s = sin_near_0(a.r), c = cos_near_0(a.r);
    return flip_sign(a.quarters & 1 ? s : c, (a.quarters + 1) << (BITS(T) - 2));
}

HELPER T tangent(Angle a) {
    T s = sin_near_0(a.r), c = cos_near_0(a.r);
    return ratio(a.quarters & 1 ? -c : s, a.quarters & 1 ? s : c);
}

#define MODERATE_ANGLE BY_TYPE(0x1p18f, __ferrule_has_fma() ? 0x1p40 : 0x1p20)

// For 0 <= a <= MODERATE_ANGLE. Subtracts the multiple of pi / 2 in three parts; without a fused
// operation, the first two are short enough for their products to be exact in double.
HELPER Angle reduce_moderate(T a) {
    T shifted = muladd(a, (T)M_2_PI, ROUNDER), n = shifted - ROUNDER;
    T r;
    if (__ferrule_has_fma()) {
        r = fma(n, -BY_TYPE(0x1.921fb6p0f, 0x1.921fb54442d18p0), a);
        r = fma(n, -BY_TYPE(-0x1.777a5cp-25f, 0x1.1a62633145c07p-54), r);
        r = fma(n, -BY_TYPE(-0x1.ee59dap-50f, -0x1.f1976b7ed8fbcp-110), r);
    } else {
        r = a - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69;
    }
    return (Angle){r, bits(shifted)};
}

// The angle pi |x|.
HELPER Angle reduce_half_turns(T x) {
    T a = fabs(x), within_turn = muladd(rint(0.5f * a), -2, a);
    T shifted = muladd(within_turn, 2, ROUNDER);
    return (Angle){PI * muladd(shifted - ROUNDER, -0.5f, within_turn), bits(shifted)};
}
