// Exponentials and hyperbolic functions.
#include "real.h"
#include "exp.h"

BUILTIN T exp(T x) {
    if (IS_GPU_FLOAT) {
        T exponent = x * LOG2E;
        if (IS_RELAXED) return gpu_exp2(exponent);
        if (!RARE(fabs(x) > 87)) {
            // The hardware's power of two, times 1 plus what rounding the exponent lost.
            T lost = fma(exponent, -LN2_LOW, fma(exponent, -LN2_HIGH, x));
            T power = gpu_exp2_flushed(exponent);
            return fma(power, lost, power);
        }
    }
    Reduced k = reduce_by_ln2(x, BIAS);
    return scale(exp_near_0(k.r), k);
}

BUILTIN T exp2(T x) {
    if (IS_GPU_FLOAT) {
        // The instruction's own way to a denormal misses whole powers.
        bool is_tiny = x < -126;
        T power = gpu_exp2_flushed(SELECT(is_tiny, x + 64, x));
        return SELECT(is_tiny, power * 0x1p-64f, power);
    }
    Reduced k = round_exponent(x, 1, BIAS);
    return scale(exp2_near_0(x - k.n), k);
}

// 10^r = 1 + r P(r) on |r| <= log10(2) / 2: 2^-28.2 / 2^-57.4.
BUILTIN T exp10(T x) {
    Reduced k = round_exponent(x, (T)(M_LN10 / M_LN2), BIAS);
    T r = muladd(k.n, -LOG10_2_LOW, muladd(k.n, -LOG10_2_HIGH, x));
#if IS_FLOAT
    T p = POLYNOMIAL(r, 1, 2.3025851f, 2.650949f, 2.034657f, 1.1712756f, 0.5417884f, 0.2065648f);
#else
    T p = POLYNOMIAL(r, 1, 2.302585092994046, 2.650949055239202, 2.0346785922933437,
        1.1712551489093932, 0.5393829292229749, 0.20699584940071927, 0.06808936261232121,
        0.019597625513701866, 0.005014025313416549, 0.001157465885367149, 2.404999721365806e-4);
#endif
    return scale(p, k);
}

// Where f(x) = x to working precision, this keeps the sign of zero and the last bit of denormals.
HELPER T unless_tiny(T x, T result) { return fabs(x) < POWER_OF_2(-MANTISSA - 2) ? x : result; }

BUILTIN T expm1(T x) {
    // Works on half the result, since 2^n itself can overflow.
    Reduced k = reduce_by_ln2(at_most(at_least(x, -MANTISSA), BY_TYPE(89, 710)), BIAS - 1);
    T power = real(k.exponent_field);
    return unless_tiny(x, 2 * muladd(power, expm1_near_0(k.r), power - 0.5f));
}

#define HYPERBOLIC_GREATEST BY_TYPE(89.5f, 710.6)

// sinh(n ln 2 + r) = sinh(n ln 2) cosh r + cosh(n ln 2) sinh r. With z = r^2 on |r| <= ln(2) / 2,
// sinh r = r + r z P(z): 2^-26.2 / 2^-61.7, and cosh r = 1 + z Q(z): 2^-33.3 / 2^-58.0.
BUILTIN T sinh(T x) {
    Reduced k = reduce_by_ln2(at_most(fabs(x), HYPERBOLIC_GREATEST), BIAS - 2);
    T z = k.r * k.r;
#if IS_FLOAT
    T p = POLYNOMIAL(z, 0.16666543f, 0.0083665615f);
    T q = POLYNOMIAL(z, 0.5f, 0.04166646f, 0.0013935453f);
#else
    T p = POLYNOMIAL(z, 0.16666666666666677, 0.008333333333321374, 1.9841269886874927e-4,
        2.755724336580953e-6, 2.5109359635418622e-8);
    T q = POLYNOMIAL(z, 0.5000000000000013, 0.0416666666665101, 0.0013888888948539232,
        2.4801488235329267e-5, 2.7631932659508434e-7);
#endif
    T up = real(k.exponent_field), down = ratio(0.0625f, at_most(up, POWER_OF_2(MANTISSA)));
    T small_terms = muladd(up + down, muladd(k.r * z, p, k.r), (up - down) * (z * q));
    return unless_tiny(x, copysign(2 * ((up - down) + small_terms), x));
}

BUILTIN T cosh(T x) {
    Reduced k = reduce_by_ln2(at_most(fabs(x), HYPERBOLIC_GREATEST), BIAS - 2);
    T half_exp = 2 * (exp_near_0(k.r) * real(k.exponent_field));
    return half_exp + 0.25f / half_exp;
}

// tanh a = t / (t + 2) with t = e^(2 a) - 1.
BUILTIN T tanh(T x) {
    Reduced k = reduce_by_ln2(at_most(2 * fabs(x), MANTISSA), BIAS);
    T power = real(k.exponent_field);
    T t = muladd(power, expm1_near_0(k.r), power - 1);
    return copysign(ratio(t, t + 2), x);
}

#if IS_FLOAT
#include "exp.cl"
#endif
