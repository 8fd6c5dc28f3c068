// The relational functions, selection and shuffles.
#include "types.h"

// True is 1 for a scalar, and all ones in a vector's component.
#define TEST(T, name, parameters, condition) \
    BUILTIN int name parameters { return condition; } \
    BUILTIN SIGNED(T) __component_##name parameters { return -(SIGNED(T))(condition); }

#define TESTS(T, ...) \
    TEST(T, isequal, (T x, T y), x == y) \
    TEST(T, isnotequal, (T x, T y), x != y) \
    TEST(T, isgreater, (T x, T y), x > y) \
    TEST(T, isgreaterequal, (T x, T y), x >= y) \
    TEST(T, isless, (T x, T y), x < y) \
    TEST(T, islessequal, (T x, T y), x <= y) \
    TEST(T, islessgreater, (T x, T y), x < y || x > y) \
    TEST(T, isordered, (T x, T y), x == x && y == y) \
    TEST(T, isunordered, (T x, T y), x != x || y != y) \
    TEST(T, isfinite, (T x), MAGNITUDE(x) < GREATEST(T)) \
    TEST(T, isinf, (T x), MAGNITUDE(x) == GREATEST(T)) \
    TEST(T, isnan, (T x), x != x) \
    TEST(T, isnormal, (T x), IS_NORMAL(BITS_OF(T, x), BITS_OF(T, GREATEST(T)))) \
    TEST(T, signbit, (T x), __builtin_astype(x, SIGNED(T)) < 0)
#define MAGNITUDE __builtin_elementwise_abs
#define IS_NORMAL(bits, exponent) (bits & exponent) != 0 && (bits & exponent) != exponent
EACH_FLOATING(TESTS)

#define ANY_AND_ALL(N, T) \
    BUILTIN int any(T##N x) { return FOLD##N(x, |) < 0; } \
    BUILTIN int all(T##N x) { return FOLD##N(x, &) < 0; }
#define FOLD(x, op) x
#define FOLD2(x, op) (x.s0 op x.s1)
#define FOLD3(x, op) (x.s0 op x.s1 op x.s2)
#define FOLD4(x, op) (FOLD2(x.lo, op) op FOLD2(x.hi, op))
#define FOLD8(x, op) (FOLD4(x.lo, op) op FOLD4(x.hi, op))
#define FOLD16(x, op) (FOLD8(x.lo, op) op FOLD8(x.hi, op))
#define ANY_AND_ALL_WIDTHS(T, ...) ANY_AND_ALL(, T) EACH_WIDTH(ANY_AND_ALL, T)
EACH_SIGNED(ANY_AND_ALL_WIDTHS)

#define SELECT(T, C) \
    BUILTIN T select(T a, T b, C c) { return c ? b : a; } \
    BUILTIN T __component_select(T a, T b, C c) { return (SIGNED(T))c < 0 ? b : a; }

// A vector that fills one word is shifted, which beats choosing among its components.
#define SHUFFLE(N, T) \
    BUILTIN T __component_shuffle(T##N x, UNSIGNED(T) place) { \
        if (sizeof x != 4) return x[place % N]; \
        return FROM_BITS(T, *(private uint*)&x >> place % N * BITS(T)); \
    } \
    BUILTIN T __component_shuffle2(T##N x, T##N y, UNSIGNED(T) place) { \
        T first = __component_shuffle(x, place), second = __component_shuffle(y, place); \
        return place & N ? second : first; \
    }

#define CHOICES(T, ...) \
    BUILTIN T bitselect(T a, T b, T c) { \
        UNSIGNED(T) from_b = BITS_OF(T, b) & BITS_OF(T, c); \
        return FROM_BITS(T, (BITS_OF(T, a) & ~BITS_OF(T, c)) | from_b); \
    } \
    SELECT(T, SIGNED(T)) \
    SELECT(T, UNSIGNED(T)) \
    EACH_EVEN_WIDTH(SHUFFLE, T)
EACH_TYPE(CHOICES)
