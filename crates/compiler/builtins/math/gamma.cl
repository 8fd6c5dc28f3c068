// The gamma function and its logarithm. Negative arguments use the reflection
// gamma(-a) = pi / (sinpi(-a) gamma(1 + a)).
#include "real.h"
#include "exp.h"
#include "log.h"

// Beyond this, gamma overflows and its reflection is 0.
#define GAMMA_GREATEST BY_TYPE(43, 190)

// With t = 1 / b, gamma b = e^((b - 1/2) log b - b) P(t) / Q(t) on [1, 190]: 2^-23.6 / 2^-51.9.
BUILTIN T tgamma(T x) {
    T a = at_most(fabs(x), GAMMA_GREATEST);
    bool is_small = a < 1;
    T b = is_small ? 1 + a : a, t = 1 / b;
#if IS_FLOAT
    T p = POLYNOMIAL(t, 2.5066285f, 0.9035411f, 0.43995962f, 0.026238514f);
    T q = POLYNOMIAL(t, 1, 0.27713117f, 0.14890476f);
#else
    T p = POLYNOMIAL(t, 2.5066282746310042, 11.152413477840891, 25.045204687831855,
        31.04338553148407, 21.776333826147283, 7.918007119059082, 1.1856720844775226,
        0.04661976683259869);
    T q = POLYNOMIAL(t, 1, 4.365835931496576, 9.624299188070491, 11.570016258939404,
        7.701850224388576, 2.5028574223608153, 0.2674353916547367, 0.003697846399018671);
#endif

    Pair logarithm = precise_log(b);
    Pair product = exact_product(b - 0.5f, logarithm.high);
    Pair exponent = exact_sum(b > 3.2f ? product.high : -b, b > 3.2f ? -b : product.high);
    exponent.low += muladd(b - 0.5f, logarithm.low, product.low);

    T factor = p / (is_small ? q * a : q);
    if (x < 0) {
        T sine = sinpi(x);
        factor = SELECT(sine == 0, NAN, PI / (factor * a * sine));
        exponent = (Pair){-exponent.high, -exponent.low};
    }
    T result = scaled_exp(factor, exponent, BIAS / 2);
    result = SELECT(a < POWER_OF_2(-MANTISSA - 1), 1 / x, result);
    // Small factorials come out exact.
    return SELECT((rint(x) == x) & (result < POWER_OF_2(MANTISSA - 4)), rint(result), result);
}

// lgamma(1 + t) = t (t - 1) P(t) / Q(t) on [0, 7]: 2^-21.9 / 2^-51.5. From a = 8 on, Stirling's
// series is (a - 1/2) (log a - 1) + (log(2 pi) - 1) / 2 + S(1 / a^2) / a: 2^-32.3 / 2^-55.3.
// Near the zeros at negative arguments only the absolute error is small.
BUILTIN T lgamma(T x) {
    T a = fabs(x), t = a < 1 ? a : a - 1;
#if IS_FLOAT
    T p = POLYNOMIAL(t, 0.57721555f, 0.5910014f, 0.13555641f, 0.005283201f);
    T q = POLYNOMIAL(t, 1, 1.4487582f, 0.5812296f, 0.065062635f, 0.0012238378f);
#else
    T p = POLYNOMIAL(t, 0.5772156649015328, 1.684980096690963, 1.9087357980699753,
        1.0660533764865283, 0.30955151117005436, 0.04557090283698991, 0.003100478826642053,
        7.991043539736896e-5, 4.784168985454763e-7);
    T q = POLYNOMIAL(t, 1, 3.344038602179622, 4.458353666170559, 3.0401792233924883,
        1.1347477418771625, 0.231373979518547, 0.024465392065117043, 0.0011988179073212648,
        2.1711984238682878e-5, 8.222345807102931e-8);
#endif
    T inverse = 1 / a, log_a = log(a);
#if IS_FLOAT
    T s = POLYNOMIAL(inverse * inverse, 0.083333276f, -0.0027626508f);
#else
    T s = POLYNOMIAL(inverse * inverse, 0.08333333333331704, -0.0027777777566469737,
        7.93643124231812e-4, -5.94096680182318e-4, 7.663737982086529e-4);
#endif
    T far = muladd(a - 0.5f, log_a - 1, muladd(s, inverse, 0.41893853320467274));
    T near = muladd(t * (t - 1), p / q, a < 1 ? -log_a : 0);
    T result = a < 8 ? near : far;
    if (x < -POWER_OF_2(-MANTISSA)) {
        T sine = fabs(sinpi(x));
        result = SELECT(sine > 0, -log(sine * a * (T)M_1_PI) - result, INF);
    }
    return result;
}

BUILTIN T lgamma_r(T x, int* sign) {
    T below = floor(x);
    int between_poles = floor(0.5f * below) == 0.5f * below ? 1 : -1;
    *sign = SELECT(x > 0, 1, below < x ? between_poles : 0);
    return lgamma(x);
}

#if IS_FLOAT
#include "gamma.cl"
#endif
