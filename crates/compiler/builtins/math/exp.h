// The core of the exponentials: e^x = 2^n e^r, with an integer n and |r| <= ln(2) / 2.

#define Reduced CAT(Reduced_, T)
typedef struct {
    T r, n;
    U exponent_field;  // n plus the bias that was asked for, shifted into place
} Reduced;

// Takes n = rint(x factor), and leaves r = x.
HELPER Reduced round_exponent(T x, T factor, int bias) {
    T shifted = muladd(x, factor, ROUNDER + bias);
    return (Reduced){x, shifted - (ROUNDER + bias), bits(shifted) << MANTISSA};
}

HELPER Reduced reduce_by_ln2(T x, int bias) {
    Reduced k = round_exponent(x, LOG2E, bias);
    k.r = muladd(k.n, -LN2_LOW, muladd(k.n, -LN2_HIGH, x));
    return k;
}

// How far beyond the normal exponents a result can lie and not be 0.
#define DENORMAL_REACH (MANTISSA + 2)

// y 2^n, for k biased by BIAS. Once |n| >= BIAS + reach, y may be anything and the result is `unit`
// times 0 or infinity; it is selected, because an underflow stalls many CPUs for tens of cycles.
HELPER T scale(T y, Reduced k, T unit, int reach) {
    T result = y * real(k.exponent_field);
    if (RARE(fabs(k.n) > BIAS - 2)) {
        bool is_far = fabs(k.n) >= BIAS + reach;
        T last = k.n < 0 ? POWER_OF_2(-reach) : POWER_OF_2(reach);
        T first = real(k.exponent_field - bits(last) + bits((T)1));
        result = SELECT(is_far, unit * (k.n < 0 ? 0 : INF), (is_far ? 0 : y) * first * last);
    }
    return result;
}

HELPER T scale(T y, Reduced k) { return scale(y, k, 1, DENORMAL_REACH); }

// e^r = 1 + r P(r) on |r| <= ln(2) / 2: 2^-23.3 / 2^-57.7.
HELPER T exp_near_0(T r) {
#if IS_FLOAT
    return POLYNOMIAL(r, 1, 0.9999997f, 0.49999166f, 0.16667706f, 0.041896585f, 0.008284258f);
#else
    return POLYNOMIAL(r, 1, 1, 0.5000000000000011, 0.16666666666666455, 0.04166666666652857,
        0.008333333333477093, 0.0013888888943842453, 1.9841269532057257e-4, 2.4801492948747877e-5,
        2.755756999066874e-6, 2.763029639037489e-7, 2.5003988624717546e-8);
#endif
}

// 2^r = 1 + r P(r) on |r| <= 1/2: 2^-23.1 / 2^-57.6.
HELPER T exp2_near_0(T r) {
    if (IS_GPU_FLOAT) return gpu_exp2_flushed(r);
#if IS_FLOAT
    return POLYNOMIAL(r, 1, 0.693147f, 0.24022247f, 0.055506792f, 0.009671372f, 0.0013287991f);
#else
    return POLYNOMIAL(r, 1, 0.6931471805599453, 0.24022650695910108, 0.05550410866482173,
        0.009618129107601597, 0.001333355814654551, 1.540353044904626e-4, 1.5252733634674651e-5,
        1.3215438830950257e-6, 1.0178159780166697e-7, 7.0732338322761755e-9,
        4.4388995619528866e-10);
#endif
}

// e^r - 1 = r + r^2 P(r) on |r| <= ln(2) / 2: 2^-26.0 / 2^-55.1.
HELPER T expm1_near_0(T r) {
#if IS_FLOAT
    T p = POLYNOMIAL(r, 0.49999997f, 0.16666548f, 0.04166735f, 0.008366158f, 0.0013877784f);
#else
    T p = POLYNOMIAL(r, 0.5000000000000006, 0.16666666666666674, 0.041666666666580685,
        0.00833333333337069, 0.0013888888929991423, 1.9841269716847193e-4, 2.480150699545694e-5,
        2.755743163353505e-6, 2.762545303864075e-7, 2.504203643423591e-8);
#endif
    return muladd(r * r, p, r);
}

// factor e^x, for a factor below 2^(reach - MANTISSA - 1).
HELPER T scaled_exp(T factor, Pair x, int reach) {
    Reduced k = round_exponent(x.high, LOG2E, BIAS);
    T r = muladd(k.n, -LN2_HIGH, x.high) + muladd(k.n, -LN2_LOW, x.low);
    return scale(muladd(expm1_near_0(r), factor, factor), k, factor, reach);
}
