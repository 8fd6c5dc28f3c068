// Arc sine, arc cosine and arc tangent. Each core takes the size of a half turn in the result's
// unit, pi or 1, so that multiples of an eighth of a turn are exact in both.
#include "real.h"

HELPER T in_unit(T radians, T half_turn) { return half_turn == 1 ? radians * (T)M_1_PI : radians; }

// With z = t^2 on [0, 1], atan t = t + t z P(z) in float: 2^-25.3, and t + t z P(z) / Q(z) in
// double: 2^-56.3.
HELPER T atan_to_1(T t) {
    T z = t * t;
#if IS_FLOAT
    T p = POLYNOMIAL(z, -0.33333153f, 0.19993767f, -0.14211008f, 0.10665827f, -0.075518556f,
        0.04320786f, -0.016365604f, 0.0029201428f);
#else
    T p = POLYNOMIAL(z, -0.3333333333333315, -0.7466396559503082, -0.5854163474642354,
        -0.19086285719487864, -0.023700082345725564, -7.487005583026583e-4);
    p /= POLYNOMIAL(z, 1, 2.8399189678503904, 3.031628994549174, 1.5077911722737423,
        0.35041776747886205, 0.03308940011160784, 8.297529877462218e-4);
#endif
    return muladd(t * z, p, t);
}

HELPER T arc_tangent(T x, T half_turn) {
    T a = fabs(x), angle = in_unit(atan_to_1(at_most(a, 1 / a)), half_turn);
    // What the constant lacks of pi / 2. Programs expect float within an ulp of their libm.
    T correction = IS_FLOAT && half_turn != 1 ? M_PI_2 - (double)(PI / 2) : 0;
    return copysign(a > 1 ? half_turn / 2 - (angle - correction) : angle, x);
}

HELPER T arc_tangent(T y, T x, T half_turn) {
    T rise = fabs(y), run = fabs(x);
    T angle = in_unit(atan_to_1(at_most(rise, run) / at_least(run, rise)), half_turn);
    // Covers 0 / 0 and infinity / infinity.
    angle = SELECT(rise == run, rise > 0 ? half_turn / 4 : 0, angle);
    angle = SELECT(rise > run, half_turn / 2 - angle, angle);
    return copysign(has_sign_bit(x) ? half_turn - angle : angle, y);
}

// asin a for a <= 1/2, and above that acos(a) / 2 = asin sqrt((1 - a) / 2).
// With z = t^2, asin t = t + t z P(z) on [0, 1/2]: 2^-27.6 / 2^-55.9.
HELPER T folded_arc_sine(T a, T half_turn) {
    T z = at_most(a * a, muladd(a, -0.5f, 0.5f));
    T root = sqrt(z), t = a > 0.5f ? root : a;
#if IS_FLOAT
    T p = POLYNOMIAL(z, 0.16666752f, 0.07495315f, 0.045468297f, 0.024189293f, 0.04215057f);
#else
    T p = POLYNOMIAL(z, 0.16666666666665408, 0.07500000000337158, 0.04464285682822175,
        0.030381959140783583, 0.022371757970663503, 0.017359705825824245, 0.013885226056210585,
        0.012169267883213637, 0.006527750519516517, 0.019528841478594353, -0.016225110606519117,
        0.031912833519506176);
#endif
    return in_unit(muladd(t * z, p, t), half_turn);
}

HELPER T arc_sine(T x, T half_turn) {
    T a = fabs(x), angle = folded_arc_sine(a, half_turn);
    return copysign(a > 0.5f ? muladd(angle, -2, half_turn / 2) : angle, x);
}

HELPER T arc_cosine(T x, T half_turn) {
    T a = fabs(x), angle = copysign(folded_arc_sine(a, half_turn), x);
    T near_ends = muladd(angle, 2, has_sign_bit(x) ? half_turn : 0);
    return SELECT(a > 0.5f, near_ends, half_turn / 2 - angle);
}

BUILTIN T asin(T x) { return arc_sine(x, PI); }
BUILTIN T acos(T x) { return arc_cosine(x, PI); }
BUILTIN T atan(T x) { return arc_tangent(x, PI); }
BUILTIN T atan2(T y, T x) { return arc_tangent(y, x, PI); }
BUILTIN T asinpi(T x) { return arc_sine(x, 1); }
BUILTIN T acospi(T x) { return arc_cosine(x, 1); }
BUILTIN T atanpi(T x) { return arc_tangent(x, 1); }
BUILTIN T atan2pi(T y, T x) { return arc_tangent(y, x, 1); }

#if IS_FLOAT
#include "inverse_trig.cl"
#endif
