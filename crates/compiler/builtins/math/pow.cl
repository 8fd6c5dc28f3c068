// Powers.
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
    return scaled_exp(factor, product, DENORMAL_REACH);
}

// A shortcut's result, which counts only if it says so.
#define Attempt CAT(Attempt_, T)
typedef struct {
    T result;
    bool is_valid;
} Attempt;

// 2^(y log2 x) in working precision, which is about 2 + |y| ulp off.
HELPER Attempt try_small_exponent(T x, T y) {
    Split k = split_normal(x, EXPONENT_ORIGIN);
    T rest = add_log2(k.f, (T)-0.0);
    Reduced whole = round_exponent(k.exponent + rest, y, BIAS);
    T r = muladd(y, rest, residual(y, k.exponent, -whole.n));
    bool is_valid = (fabs(y) <= 8) & (fabs(whole.n) < BIAS) & is_positive_normal(x);
    return (Attempt){exp2_near_0(r) * real(whole.exponent_field), is_valid};
}

// Repeated squaring is at most |n| ulp off, and exact where the result can be.
HELPER Attempt try_squaring(T x, int n) {
    uint count = n < 0 ? -(uint)n : n;
    T product = 1, square = x;
#pragma unroll
    for (uint bit = 1; bit < 16; bit *= 2, square *= square) {
        product = SELECT(count & bit, product * square, product);
    }
    bool is_valid = (count < 16) & ((n >= 0) | is_positive_normal(fabs(product)));
    return (Attempt){SELECT(n < 0, 1 / product, product), is_valid};
}

HELPER T any_power(T x, T y) {
    bool is_integer = trunc(y) == y, is_odd = is_integer & (trunc(0.5f * y) != 0.5f * y);
    bool has_no_root = !is_integer & (bits(x) - bits((T)-0.0) - 1 < bits(INF) - 1);
    T factor = SELECT(has_no_root, NAN, SELECT(is_odd, copysign((T)1, x), 1));
    // These keep 0 times infinity, and NaNs that do not matter, out of the exponent.
    T base = SELECT(y == 0, 1, fabs(x));
    T exponent = SELECT(SELECT(is_integer, base, x) == 1, 0, y);
    return power(factor, base, (Pair){exponent, 0}, false);
}

// The exponent is often a constant, which removes the paths that it does not take: a small whole
// one leaves only multiplications.
BUILTIN T pow(T x, T y) {
    Attempt attempt = try_small_exponent(x, y);
    bool is_whole = trunc(y) == y;
    if (!RARE(is_whole | !attempt.is_valid)) return attempt.result;
    attempt = try_squaring(x, is_whole && fabs(y) < 16 ? (int)y : 16);
    return attempt.is_valid ? attempt.result : any_power(x, y);
}

BUILTIN T powr(T x, T y) {
    Attempt attempt = try_small_exponent(x, y);
    return RARE(!attempt.is_valid) ? power(1, x, (Pair){y, 0}, false) : attempt.result;
}

// A float cannot hold every int.
HELPER Pair CAT(to_pair_, T)(int n) {
    int low = IS_FLOAT ? n % 256 : 0;
    return exact_sum((T)(n - low), (T)low);
}

HELPER T with_sign_if_odd(T result, T x, int n) {
    return flip_sign(result, bits(x) & (U)n << (BITS(T) - 1));
}

BUILTIN T pown(T x, int n) {
    Attempt attempt = try_squaring(x, n);
    if (!RARE(!attempt.is_valid)) return attempt.result;
    return with_sign_if_odd(power(1, fabs(x), CAT(to_pair_, T)(n), IS_FLOAT), x, n);
}

// The rounding of a large n does not matter: the result is then close to 1.
BUILTIN T rootn(T x, int n) {
    T y = 1 / (T)n;
    T result = power(1, n & 1 ? fabs(x) : x, (Pair){y, residual(-y, (T)n, 1) * y}, true);
    return SELECT(n == 0, NAN, with_sign_if_odd(result, x, n));
}

#if IS_FLOAT
#include "pow.cl"
#endif
