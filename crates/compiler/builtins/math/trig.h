// The core of the trigonometric functions: an angle is some quarter turns plus |r| <= pi / 4.

#define Angle CAT(Angle_, T)
typedef struct {
    T r;
    U quarters;  // only the two low bits count
} Angle;

// With z = r^2, sin r = r + r z P(z): 2^-27.6 / 2^-57.9, and cos r = 1 + z P(z): 2^-32.5 / 2^-63.7.
// Float's interval is |r| <= 0.81, as its count of quarter turns is a little off for large angles.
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

#define MODERATE_DOUBLE_ANGLE (__ferrule_has_fma() ? 0x1p40f : 0x1p20f)
#define MODERATE_ANGLE BY_TYPE(0x1p18f, MODERATE_DOUBLE_ANGLE)

// For 0 <= a <= MODERATE_DOUBLE_ANGLE. Subtracts the multiple of pi / 2 in parts; without a fused
// operation, the first two are short enough for their products to be exact.
HELPER Angle reduce_in_double(T a) {
    double shifted, r;
    if (__ferrule_has_fma()) {
        shifted = fma((double)a, M_2_PI, 0x1.8p52);
        double n = shifted - 0x1.8p52;
        r = fma(n, -0x1.1a62633145c07p-54, fma(n, -0x1.921fb54442d18p0, (double)a));
        if (!IS_FLOAT) r = fma(n, 0x1.f1976b7ed8fbcp-110, r);
    } else {
        shifted = a * M_2_PI + 0x1.8p52;
        double n = shifted - 0x1.8p52;
        r = a - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69;
    }
    return (Angle){r, as_ulong(shifted)};
}

// For 0 <= a <= MODERATE_ANGLE.
HELPER Angle reduce_moderate(T a) {
#if IS_FLOAT
    if (__ferrule_has_fma()) {
        T shifted = fma(a, M_2_PI_F, ROUNDER), n = shifted - ROUNDER;
        T r = fma(n, 0x1.ee59dap-50f, fma(n, 0x1.777a5cp-25f, fma(n, -0x1.921fb6p0f, a)));
        return (Angle){r, bits(shifted)};
    }
#endif
    return reduce_in_double(a);
}
