// The `half_` and `native_` functions. A `half_` function has the special cases of the full one,
// but may be 8192 ulp off and flush denormals. A `native_` function promises nothing; programs are
// tuned on GPUs, though, so these keep about 17 bits for the arguments that programs pass.
#include "real.h"
#include "exp.h"
#include "log.h"
#include "trig.h"

// 2^r = 1 + r P(r) on |r| <= 1/2: 2^-18.4.
BUILTIN float half_exp2(float x) {
    if (__ferrule_is_gpu()) return gpu_exp2_flushed(x);
    Reduced k = round_exponent(x, 1, BIAS);
    float r = x - k.n;
    float p = POLYNOMIAL(r, 1, 0.6931242f, 0.24024095f, 0.055906978f, 0.009583886f);
    return scale(p, k);
}

// log2(1 + f) = f P(f) on [-0.293, 0.415]: 2^-19.7.
BUILTIN float half_log2(float x) {
    Split k = split(x);
    float p = POLYNOMIAL(k.f, 1.4426965f, -0.7213683f, 0.48064494f, -0.35922962f, 0.29524866f,
        -0.27026904f, 0.17433949f);
    return muladd(k.f, p, k.exponent);
}

BUILTIN float half_exp(float x) { return half_exp2(x * LOG2E); }
BUILTIN float half_exp10(float x) { return half_exp2(x * (float)(M_LN10 / M_LN2)); }
BUILTIN float half_log(float x) { return half_log2(x) * LN2; }
BUILTIN float half_log10(float x) { return half_log2(x) * (float)(M_LN2 / M_LN10); }
BUILTIN float half_powr(float x, float y) { return half_exp2(y * half_log2(x)); }

// The domain ends at 2^16. Larger finite angles count as 0, so that results stay in range.
HELPER Angle half_angle(float x) {
    return reduce_moderate(SELECT(fabs(x) > MODERATE_ANGLE, 0 * x, fabs(x)));
}

BUILTIN float half_sin(float x) { return flip_sign(sine(half_angle(x)), bits(x)); }
BUILTIN float half_cos(float x) { return cosine(half_angle(x)); }
BUILTIN float half_tan(float x) { return flip_sign(tangent(half_angle(x)), bits(x)); }

BUILTIN float half_divide(float x, float y) { return x / y; }
BUILTIN float half_recip(float x) { return __ferrule_is_gpu() ? gpu_recip_flushed(x) : 1 / x; }
BUILTIN float half_sqrt(float x) { return __ferrule_is_gpu() ? gpu_sqrt_flushed(x) : sqrt(x); }
BUILTIN float half_rsqrt(float x) { return __ferrule_estimate_rsqrt(x); }

// The angle in turns, within [-1/2, 1/2].
HELPER float turns(float x) {
    float whole = x * (float)(M_1_PI / 2);
    return whole - rint(whole);
}

// With z = t^2 on |t| <= 1/2, sin(2 pi t) = t P(z) and cos(2 pi t) = 1 + z Q(z), to absolute errors
// of 2^-22.7 and 2^-20.1.
BUILTIN float native_sin(float x) {
    if (__ferrule_is_gpu()) return gpu_sin_flushed(x);
    float t = turns(x);
    return t * POLYNOMIAL(t * t, 6.283183f, -41.341434f, 81.59636f, -76.58098f, 41.206505f,
        -12.26984f);
}

BUILTIN float native_cos(float x) {
    if (__ferrule_is_gpu()) return gpu_cos_flushed(x);
    float t = turns(x);
    return POLYNOMIAL(t * t, 1, -19.73905f, 64.93029f, -85.286995f, 58.85326f, -21.163843f);
}

BUILTIN float native_tan(float x) { return native_divide(native_sin(x), native_cos(x)); }
BUILTIN float native_exp2(float x) { return half_exp2(x); }
BUILTIN float native_exp(float x) { return native_exp2(x * LOG2E); }
BUILTIN float native_exp10(float x) { return native_exp2(x * (float)(M_LN10 / M_LN2)); }

BUILTIN float native_log2(float x) {
    return __ferrule_is_gpu() ? gpu_log2_flushed(x) : half_log2(x);
}

BUILTIN float native_log(float x) { return native_log2(x) * LN2; }
BUILTIN float native_log10(float x) { return native_log2(x) * (float)(M_LN2 / M_LN10); }
BUILTIN float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }

BUILTIN float native_divide(float x, float y) {
    return __ferrule_is_gpu() ? x * gpu_recip_flushed(y) : x / y;
}

BUILTIN float native_recip(float x) { return half_recip(x); }
BUILTIN float native_sqrt(float x) { return half_sqrt(x); }

BUILTIN float native_rsqrt(float x) {
    if (__ferrule_is_gpu()) return gpu_rsqrt_flushed(x);
    float y = __ferrule_estimate_rsqrt(x);
    // One step of Newton's method. For 0 and infinity the factor is NaN, and any number will do.
    float factor = muladd(-0.5f * x * y, y, 1.5f);
    return y * (factor > 0.5f ? factor : 0.5f);
}
