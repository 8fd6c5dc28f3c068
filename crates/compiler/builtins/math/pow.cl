// Powers and roots.
#include "real.h"
#include "exp.h"
#include "log.h"

// factor e^(y log x), with the special cases of `powr`: NaN for x < 0 and for 0 times infinity.
HELPER T power(T factor, T x, Pair y, bool has_low_part) {
    if (IS_RELAXED) return factor * exp2(y.high * log2(x));
    Pair logarithm = precise_log(x);
    Pair product = exact_product(y.high, logarithm.high);
    product.low = muladd(y.high, logarithm.low, product.low);
    if (has_low_part) product.low = muladd(y.low, logarithm.high, product.low);
    T bounded = at_most(at_least(product.high, EXP_LEAST), EXP_GREATEST);
    return scaled_exp(factor, (Pair){bounded, bounded == product.high ? product.low : 0});
}

// Squares are common and usually have a constant exponent, which leaves one multiplication.
BUILTIN T pow(T x, T y) {
    T factor = 1, base = x, exponent = y;
    if (RARE((int)!is_positive_normal(x) | !is_finite(y))) {
        bool is_integer = trunc(y) == y, is_odd = is_integer & (trunc(0.5f * y) != 0.5f * y);
        bool has_no_root = !is_integer & (bits(x) - bits((T)-0.0) - 1 < bits(INF) - 1);
        factor = SELECT(has_no_root, NAN, SELECT(is_odd, copysign((T)1, x), 1));
        base = SELECT(y == 0, 1, fabs(x));
        exponent = SELECT(SELECT(is_integer, base, x) == 1, 0, y);
    }
    return SELECT(y == 2, x * x, power(factor, base, (Pair){exponent, 0}, false));
}

BUILTIN T powr(T x, T y) { return power(1, x, (Pair){y, 0}, false); }

// A float cannot hold every int.
HELPER Pair CAT(to_pair_, T)(int n) {
    int low = IS_FLOAT ? n % 256 : 0;
    return exact_sum((T)(n - low), (T)low);
}

HELPER T with_sign_if_odd(T result, T x, int n) {
    return flip_sign(result, bits(x) & (U)n << (BITS(T) - 1));
}

// Repeated squaring is at most |n| ulp off, and a constant n leaves only its multiplications.
BUILTIN T pown(T x, int n) {
    uint count = n < 0 ? -(uint)n : n;
    T product = 1, square = x;
#pragma unroll
    for (uint bit = 1; bit < 16; bit *= 2, square *= square) {
        product = SELECT(count & bit, product * square, product);
    }
    T result = SELECT(n < 0, 1 / product, product);
    if (RARE((count >= 16) | ((n < 0) & !is_positive_normal(fabs(product))))) {
        result = with_sign_if_odd(power(1, fabs(x), CAT(to_pair_, T)(n), IS_FLOAT), x, n);
    }
    return result;
}

// The rounding of a large n does not matter: the result is then close to 1.
BUILTIN T rootn(T x, int n) {
    T y = 1 / (T)n;
    T result = power(1, n & 1 ? fabs(x) : x, (Pair){y, residual(-y, (T)n, 1) * y}, true);
    return SELECT(n == 0, NAN, with_sign_if_odd(result, x, n));
}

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

BUILTIN T (sqrt)(T x) { return IS_GPU_FLOAT && IS_RELAXED ? gpu_sqrt(x) : sqrt(x); }

BUILTIN T rsqrt(T x) {
    if (__ferrule_is_gpu()) return BY_TYPE(gpu_rsqrt(x), gpu_rsqrt_double(x));
#if IS_FLOAT
    return 1 / sqrt(x);
#else
    // With float's estimate y and e = 1 - x y^2, the result is y / sqrt(1 - e).
    // 1 / sqrt(1 - e) = 1 + e P(e) on |e| <= 2^-10: 2^-56.0.
    T y = __ferrule_estimate_rsqrt(x), e = muladd(-x, y * y, 1);
    T p = POLYNOMIAL(e, 0.49999999999993006, 0.3749999999999874, 0.3125002935965398, 0.27343766579896045);
    T result = muladd(y * e, p, y);
    if (RARE(!(fabs(e) <= 0x1p-10))) result = 1 / sqrt(x);
    return result;
#endif
}

#if IS_FLOAT
#include "pow.cl"
#endif
