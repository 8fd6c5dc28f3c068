// Makes `T` float on the first inclusion and double on the second. A family is written once for
// `T`: it starts by including this header, and ends by including itself while `IS_FLOAT`. The
// headers that hold shared cores are read once for each type in the same way, so they have no
// include guards.
//
// The code runs with one work-item in each vector lane. So it selects instead of branching, uses no
// tables, and puts only rare cases behind a branch, which is skipped when no lane takes it.
//
// Polynomials are minimax fits, lowest degree first. A fit's comment gives its interval and the
// relative error of the whole form with the rounded coefficients, as "float / double".
#ifndef T
#include "target/nvptx/intrinsics.h"
#include "types.h"

#define T float
#define IS_FLOAT 1
#define BY_TYPE(for_float, for_double) (for_float)

// The unsigned and the signed integer of T's size.
#define FOR_T(macro, ...) macro(__VA_ARGS__)
#define U FOR_T(UNSIGNED, T)
#define I FOR_T(SIGNED, T)
#define MANTISSA BY_TYPE(23, 52)
#define BIAS BY_TYPE(127, 1023)
#define SIGN_BIT ((U)1 << (BITS(T) - 1))
#define MANTISSA_MASK (((U)1 << MANTISSA) - 1)
#define POWER_OF_2(n) real((U)(BIAS + (uint)(n)) << MANTISSA)
#define LEAST_NORMAL BY_TYPE(FLT_MIN, DBL_MIN)
#define INF ((T)INFINITY)
// Adding this to a small number rounds it to an integer, which lands in the sum's low bits.
#define ROUNDER BY_TYPE(0x1.8p23f, 0x1.8p52)

#define PI ((T)M_PI)
#define LN2 ((T)M_LN2)
#define LOG2E ((T)M_LOG2E)
// The product of a `_HIGH` part and any exponent is exact.
#define LN2_HIGH BY_TYPE(0x1.62e4p-1f, 0x1.62e42fefa2p-1)
#define LN2_LOW BY_TYPE(0x1.7f7d1cp-20f, 0x1.9ef35793c7673p-41)
#define LOG10_2_HIGH BY_TYPE(0x1.344p-2f, 0x1.34413509f6p-2)
#define LOG10_2_LOW BY_TYPE(0x1.3509f8p-18f, 0x1.9fef311f12b36p-42)

// Double keeps its accuracy under `-cl-fast-relaxed-math`.
#define IS_RELAXED (IS_FLOAT && __ferrule_is_relaxed())
#define IS_GPU_FLOAT (IS_FLOAT && __ferrule_is_gpu())

#define RARE(condition) __builtin_expect(condition, 0)

// `?:` with both sides evaluated first, where it would otherwise be compiled as a branch.
#define SELECT(condition, a, b)           \
    ({                                    \
        __auto_type if_true = (a);        \
        __auto_type if_false = (b);       \
        (condition) ? if_true : if_false; \
    })

// Instructions, so that the library's own calls to these built-ins need no linking.
#define fabs(x) __builtin_elementwise_abs(x)
#define copysign(x, y) __builtin_elementwise_copysign(x, y)
#define floor(x) __builtin_elementwise_floor(x)
#define trunc(x) __builtin_elementwise_trunc(x)
#define rint(x) __builtin_elementwise_rint(x)
#define sqrt(x) __builtin_elementwise_sqrt(x)
#define fma(a, b, c) __builtin_elementwise_fma(a, b, c)
#define isnan(x) __builtin_isnan(x)

#define POLYNOMIAL(x, ...)                                             \
    ({                                                                 \
        T coefficients[] = {__VA_ARGS__};                              \
        polynomial(x, coefficients, sizeof(coefficients) / sizeof(T)); \
    })

// Named by type, since float literals among their arguments would make overloads ambiguous.
#define muladd CAT(muladd_, T)
#define ratio CAT(ratio_, T)
#define at_least CAT(at_least_, T)
#define at_most CAT(at_most_, T)
#define Pair CAT(Pair_, T)
#else
#undef T
#undef IS_FLOAT
#undef BY_TYPE
#define T double
#define IS_FLOAT 0
#define BY_TYPE(for_float, for_double) (for_double)
#endif

HELPER U bits(T x) { return __builtin_astype(x, U); }
HELPER T real(U pattern) { return __builtin_astype(pattern, T); }
HELPER bool has_sign_bit(T x) { return (I)bits(x) < 0; }
HELPER T flip_sign(T x, U by_top_bit) { return real(bits(x) ^ (by_top_bit & SIGN_BIT)); }
HELPER bool is_finite(T x) { return fabs(x) < INF; }

// One comparison, unlike a test of the number's class.
HELPER bool is_positive_normal(T x) {
    return bits(x) - bits(LEAST_NORMAL) < bits(INF) - bits(LEAST_NORMAL);
}

// Each is one instruction, and lets a NaN in `x` through.
HELPER T at_least(T x, T limit) { return x < limit ? limit : x; }
HELPER T at_most(T x, T limit) { return x > limit ? limit : x; }

// Rounds once or twice, as suits the target.
HELPER T muladd(T a, T b, T c) {
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
}

// a / b to half an ulp or a little more, for 2^-100 < |b| < 2^100 and a finite result. This spares
// the GPU the range checks of its division, which is software.
HELPER T ratio(T a, T b) {
    if (!IS_GPU_FLOAT) return a / b;
    T inverse = gpu_recip_flushed(b), estimate = a * inverse;
    return fma(fma(-estimate, b, a), inverse, estimate);
}

// Horner's rule. Its latency is hidden by the several vectors that a step of the kernel runs.
HELPER T polynomial(T x, const private T* coefficients, int count) {
    T sum = coefficients[count - 1];
#pragma unroll
    for (int next = count - 2; next >= 0; next--) sum = muladd(sum, x, coefficients[next]);
    return sum;
}

// The unevaluated sum `high + low`, for about twice the precision of `T`.
typedef struct {
    T high, low;
} Pair;

// Needs |a| >= |b|, or a = 0.
HELPER Pair exact_sum(T a, T b) {
    T high = a + b;
    return (Pair){high, (a - high) + b};
}

// a b + c with one rounding, where the terms nearly cancel.
HELPER T residual(T a, T b, T c) {
    if (__ferrule_has_fma()) return fma(a, b, c);
    const U upper_half = ~(U)0 << BY_TYPE(12, 27);
    T a_high = real(bits(a) & upper_half), a_low = a - a_high;
    T b_high = real(bits(b) & upper_half), b_low = b - b_high;
    return a_high * b_high + c + a_high * b_low + a_low * b_high + a_low * b_low;
}

HELPER Pair exact_product(T a, T b) {
    T high = a * b;
    return (Pair){high, residual(a, b, -high)};
}
