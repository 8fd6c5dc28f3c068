// The error function and its complement.
#include "real.h"
#include "exp.h"

// With z = a^2, erf a = a P(z) / Q(z) on [0, 4] / [0, 6]: 2^-23.9 / 2^-53.6. Beyond that it is 1.
BUILTIN T erf(T x) {
    T a = fabs(x), z = a * a;
#if IS_FLOAT
    T p = POLYNOMIAL(z, 1.1283791f, 0.1935275f, 0.053099092f, 0.0038825322f, 2.845372e-4f,
        1.9867605e-6f);
    T q = POLYNOMIAL(z, 1, 0.50484186f, 0.11534245f, 0.015205593f, 0.0011853573f, 3.741849e-5f);
#else
    T p = POLYNOMIAL(z, 1.1283791670955126, 0.22143971047097671, 0.06634559282172421,
        0.006958647016603876, 8.619010135308005e-4, 5.772470726975547e-5, 3.942501252106733e-6,
        1.7222011472607003e-7, 6.838093029596377e-9, 1.7442443165096768e-10, 3.326358784223815e-12,
        2.1720545531139846e-14, 1.5079152174182276e-17);
    T q = POLYNOMIAL(z, 1, 0.5295791671171723, 0.13532363978284234, 0.022126427376006234,
        0.0025863498585545455, 2.284428482292939e-4, 1.5686681346431608e-5, 8.462799920664317e-7,
        3.5649198016988325e-8, 1.139104584689959e-9, 2.5707276767908626e-11, 3.2705082014712267e-13,
        8.558738569370918e-16);
#endif
    return copysign(SELECT(a > BY_TYPE(3.9f, 5.9), 1, at_most(a * ratio(p, q), 1)), x);
}

// erfc a = e^(-a^2) P(a) / Q(a) on [0, 10.1] / [0, 27.3]: 2^-25.6 / 2^-53.0. Beyond that it is 0.
BUILTIN T erfc(T x) {
    // At this bound the exponent field below is 0, which gives 0 without an underflow.
    T a = at_most(fabs(x), BY_TYPE(10.265f, 27.322));
#if IS_FLOAT
    T p = POLYNOMIAL(a, 1, 1.238415f, 0.7316087f, 0.22922087f, 0.03279692f);
    T q = POLYNOMIAL(a, 1, 2.3667948f, 2.4022412f, 1.325377f, 0.4063098f, 0.058130328f);
#else
    T p = POLYNOMIAL(a, 1, 2.190990247626932, 2.3747847701974245, 1.6352995435258684,
        0.7806988580483147, 0.2668705595571926, 0.06531300535953964, 0.011073182583776903,
        0.0011890939661615369, 6.251863817342593e-5);
    T q = POLYNOMIAL(a, 1, 3.3193694147224306, 5.1202920656648745, 4.845813803196608,
        3.125326999282808, 1.440580966877707, 0.48277370130336755, 0.11681809482402361,
        0.01968211081616101, 0.002107614179361701, 1.1081140098419952e-4);
#endif
    // The square must reach the reduced argument unrounded.
    Reduced k = round_exponent(a * a, -LOG2E, BIAS + DENORMAL_REACH);
    T r = muladd(k.n, -LN2_LOW, residual(-a, a, k.n * -LN2_HIGH));
    T tail = ratio(p, q) * exp_near_0(r) * real(k.exponent_field) * POWER_OF_2(-DENORMAL_REACH);
    return has_sign_bit(x) ? 2 - tail : tail;
}

#if IS_FLOAT
#include "erf.cl"
#endif
