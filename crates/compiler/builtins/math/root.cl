// Square and cube roots.
#include "real.h"
#include "exp.h"
#include "log.h"

// |x| = 2^(3 n + j) (1 + f) with j in {-1, 0, 1}. One step of Halley's method triples the bits of
// cbrt(1 + f) = P(f) on [-0.293, 0.415]: 2^-10.5 / 2^-21.9.
BUILTIN T cbrt(T x) {
    Split k = split(fabs(x));
    Reduced third = round_exponent(k.exponent, (T)(1.0 / 3), BIAS);
    T j = muladd(third.n, -3, k.exponent);
#if IS_FLOAT
    T p = POLYNOMIAL(k.f, 0.9998906f, 0.33890817f, -0.10759225f);
#else
    T p = POLYNOMIAL(k.f, 0.9999998762778768, 0.33333528509338173, -0.11108544547454789,
        0.06158286839698268, -0.041865080511979624, 0.03325748926042335, -0.019854580912269805);
#endif
    // These parabolas pass through 2^j and 2^(j / 3).
    T target = (1 + k.f) * POLYNOMIAL(j, 1, 0.75f, 0.25f);
    T y = p * POLYNOMIAL(j, 1, 0.23311026195538671, 0.02681078793948645);
    T cube = y * y * y;
    y = muladd(y, ratio(target - cube, muladd(cube, 2, target)), y);
    return SELECT(is_finite(k.exponent), copysign(y * real(third.exponent_field), x), x + x);
}

BUILTIN T (sqrt)(T x) {
#if IS_FLOAT
    if (IS_GPU_FLOAT) {
        if (IS_RELAXED) return gpu_sqrt(x);
        // Newton's step rounds correctly, as in the GPU's own sequence. But that one makes a call
        // for zero and for negative numbers.
        bool is_tiny = x < 0x1p-100f;
        T a = SELECT(is_tiny, x * 0x1p64f, x), y = gpu_rsqrt_flushed(a), root = a * y;
        root = fma(fma(-root, root, a), 0.5f * y, root);
        return SELECT((x == 0) | (x == INF), x, SELECT(is_tiny, root * 0x1p-32f, root));
    }
#endif
    return sqrt(x);
}

BUILTIN T rsqrt(T x) {
    if (__ferrule_is_gpu()) return BY_TYPE(gpu_rsqrt(x), gpu_rsqrt_double(x));
#if IS_FLOAT
    // A coarser estimate takes longer to refine than the divider takes.
    if (!__ferrule_has_fine_estimates()) return 1 / sqrt(x);
    T y = __ferrule_estimate_rsqrt(x), refined = fma(0.5f * y, fma(-x * y, y, 1.0f), y);
    // For 0 and infinity the estimate is exact, and Newton's step gives NaN.
    return isnan(refined) ? y : refined;
#else
    // With float's estimate y and e = 1 - x y^2, the result is y / sqrt(1 - e).
    // 1 / sqrt(1 - e) = 1 + e P(e) on |e| <= 2^-10: 2^-56.0.
    T y = __ferrule_estimate_rsqrt(x), e = muladd(-x, y * y, 1);
    T p = POLYNOMIAL(e, 0.49999999999993006, 0.3749999999999874, 0.3125002935965398,
        0.27343766579896045);
    T result = muladd(y * e, p, y);
    if (RARE(!(fabs(e) <= 0x1p-10))) result = 1 / sqrt(x);
    return result;
#endif
}

#if IS_FLOAT
#include "root.cl"
#endif
