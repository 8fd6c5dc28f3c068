// Sine, cosine and tangent.
#include "real.h"
#include "trig.h"

#if IS_FLOAT
// 2 / pi, from the bit of weight 2^63 down.
static constant ulong two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

typedef unsigned _BitInt(128) Wide;

// The 64 bits that start `shift` bits into high:low.
HELPER ulong window(ulong high, ulong low, uint shift) {
    return high << shift | low >> 1 >> (63 - shift);
}

HELPER ulong bits_of_two_over_pi(uint first) {
    return window(two_over_pi[first / 64], two_over_pi[first / 64 + 1], first % 64);
}
#endif

// Payne and Hanek's reduction. The bits of 2 / pi that would give whole turns are skipped, and the
// integer mantissa times the next ones is the fraction of a turn, in 128-bit fixed point.
HELPER Angle reduce_huge(T a) {
    ulong mantissa = (bits(a) & MANTISSA_MASK) | (U)1 << MANTISSA;
    uint first = (uint)(bits(a) >> MANTISSA) - BIAS - MANTISSA + 62;
    Wide turn = (Wide)(mantissa * bits_of_two_over_pi(first)) << 64;
    turn += (Wide)mantissa * bits_of_two_over_pi(first + 64);
#if !IS_FLOAT
    turn += (Wide)mantissa * bits_of_two_over_pi(first + 128) >> 64;
#endif
    U quarters = ((ulong)(turn >> 64) + (1ul << 61)) >> 62;
    Wide rest = turn << 2;
#if IS_FLOAT
    T r = (long)(rest >> 64) * (M_PI_2 * 0x1p-64);
#else
    // Multiplies by pi / 2 as integers too, so that only the conversion rounds. No double is within
    // 2^-62 of a quarter turn, so the upper word is not zero.
    bool is_negative = rest >> 127;
    rest = is_negative ? ~rest : rest;
    uint zeros = __builtin_clzl(rest >> 64);
    long scaled = (Wide)window(rest >> 64, rest, zeros) * (0xc90fdaa22168c235 >> 1) >> 64;
    T r = (is_negative ? -scaled : scaled) * POWER_OF_2(-62 - zeros);
#endif
    return (Angle){a < INF ? r : NAN, quarters};
}

SLOW_PATH CAT(T, 2) sine_and_cosine_of_huge(T a) {
    Angle angle = reduce_huge(a);
    return (CAT(T, 2))(sine(angle), cosine(angle));
}

// Beyond MODERATE_ANGLE. Float still has double's reduction before it needs a call for each lane.
// A GPU's lanes make a call together, and shorter code serves it better.
HELPER CAT(T, 2) sine_and_cosine_of_large(T a) {
#if IS_FLOAT
    if (!__ferrule_is_gpu() && !RARE(a > MODERATE_DOUBLE_ANGLE)) {
        Angle angle = reduce_in_double(a);
        return (float2)(sine(angle), cosine(angle));
    }
#endif
    return sine_and_cosine_of_huge(a);
}

// The slow path replaces whole results, so that calls on one angle share their fast paths.
BUILTIN T sin(T x) {
    if (IS_RELAXED) return native_sin((float)x);
    T a = fabs(x), s = sine(reduce_moderate(a));
    if (RARE(a > MODERATE_ANGLE)) s = sine_and_cosine_of_large(a).x;
    return flip_sign(s, bits(x));
}

BUILTIN T cos(T x) {
    if (IS_RELAXED) return native_cos((float)x);
    T a = fabs(x), c = cosine(reduce_moderate(a));
    if (RARE(a > MODERATE_ANGLE)) c = sine_and_cosine_of_large(a).y;
    return c;
}

BUILTIN T sincos(T x, T* cos_x) {
    if (IS_RELAXED) {
        *cos_x = native_cos((float)x);
        return native_sin((float)x);
    }
    T a = fabs(x);
    Angle angle = reduce_moderate(a);
    T s = sine(angle), c = cosine(angle);
    if (RARE(a > MODERATE_ANGLE)) {
        CAT(T, 2) both = sine_and_cosine_of_large(a);
        s = both.x;
        c = both.y;
    }
    *cos_x = c;
    return flip_sign(s, bits(x));
}

BUILTIN T tan(T x) {
    T a = fabs(x), t = tangent(reduce_moderate(a));
    if (RARE(a > MODERATE_ANGLE)) {
        CAT(T, 2) both = sine_and_cosine_of_large(a);
        t = both.x / both.y;
    }
    return flip_sign(t, bits(x));
}

// sin(pi r) = r P(r^2) on [0, 1/2]: 2^-25.0 / 2^-54.3. The fit reaches 1, but must not pass it.
HELPER T sinpi_to_half(T r) {
#if IS_FLOAT
    T p = POLYNOMIAL(r * r, 3.1415927f, -5.167721f, 2.5502698f, -0.5994381f, 0.0798376f);
#else
    T p = POLYNOMIAL(r * r, 3.141592653589793, -5.16771278004991, 2.550164039872463,
        -0.5992645291687381, 0.08214588427050533, -0.007370411260940415, 4.662104311211172e-4,
        -2.168678630305641e-5, 5.559123444231065e-7);
#endif
    return at_most(r * p, 1);
}

// Adding 0 turns -0 into +0, which gives the specified signs of zero.
BUILTIN T sinpi(T x) {
    T a = fabs(x), r = a - rint(a);
    // The nearest integer's low bit. It is wrong only for large integers, whose result is 0.
    U is_odd = bits(a + POWER_OF_2(MANTISSA)) << (BITS(T) - 1);
    return flip_sign(flip_sign(sinpi_to_half(fabs(r)), bits(r) ^ is_odd) + 0, bits(x));
}

BUILTIN T cospi(T x) {
    T r = 0.5f - fabs(muladd(rint(0.5f * x), -2, x));
    return copysign(sinpi_to_half(fabs(r)), r);
}

BUILTIN T tanpi(T x) { return sinpi(x) / cospi(x); }

#if IS_FLOAT
#include "trig.cl"
#endif
