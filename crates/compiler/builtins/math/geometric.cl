// The geometric functions and `hypot`.
#include "real.h"

#define T2 CAT(T, 2)
#define T3 CAT(T, 3)
#define T4 CAT(T, 4)

BUILTIN T dot(T a, T b) { return a * b; }
BUILTIN T dot(T2 a, T2 b) { return muladd(a.y, b.y, a.x * b.x); }
BUILTIN T dot(T3 a, T3 b) { return muladd(a.z, b.z, dot(a.xy, b.xy)); }
BUILTIN T dot(T4 a, T4 b) { return muladd(a.w, b.w, dot(a.xyz, b.xyz)); }

// Not fused, so that parallel vectors give exactly 0 and swapping them only changes the sign.
BUILTIN T3 cross(T3 a, T3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
BUILTIN T4 cross(T4 a, T4 b) { return (T4)(cross(a.xyz, b.xyz), 0); }

// Whether a sum of squares may have overflowed or lost bits to underflow.
HELPER bool is_extreme(T squares) {
    const U least = bits(LEAST_NORMAL * POWER_OF_2(MANTISSA));
    return RARE(bits(squares) - least >= bits(INF) - least);
}

// A power of two that brings such a vector into range. It shrinks no more than four squares need,
// or small components would lose bits that `normalize` keeps.
HELPER T rescue_scale(T squares) {
    return squares < 1 ? BY_TYPE(0x1p100f, 0x1p700) : BY_TYPE(0x1p-65f, 0x1p-513);
}

BUILTIN T length(T p) { return fabs(p); }
BUILTIN T distance(T a, T b) { return fabs(a - b); }
BUILTIN T normalize(T p) { return fabs(p) > 0 ? copysign((T)1, p) : p; }

#define DEFINE_NORMS(V)                                                   \
    BUILTIN T length(V p) {                                               \
        T squares = dot(p, p), unscale = 1;                               \
        if (is_extreme(squares)) {                                        \
            T scale = rescue_scale(squares);                              \
            squares = dot(p * scale, p * scale);                          \
            unscale = 1 / scale;                                          \
        }                                                                 \
        return sqrt(squares) * unscale;                                   \
    }                                                                     \
    BUILTIN T distance(V a, V b) { return length(a - b); }                \
    BUILTIN V normalize(V p) {                                            \
        T squares = dot(p, p);                                            \
        if (is_extreme(squares)) {                                        \
            V scaled = p * rescue_scale(squares);                         \
            V infinite_parts = copysign(fabs(p) == INF ? (V)1 : (V)0, p); \
            p = dot(scaled, scaled) == INF ? infinite_parts : scaled;     \
            squares = at_least(dot(p, p), LEAST_NORMAL);                  \
        }                                                                 \
        return p * rsqrt(squares);                                        \
    }

DEFINE_NORMS(T2)
DEFINE_NORMS(T3)
DEFINE_NORMS(T4)

BUILTIN T hypot(T x, T y) {
    T result = length((T2)(x, y));
    return (fabs(x) == INF) || (fabs(y) == INF) ? INF : result;
}

#if IS_FLOAT
#define DEFINE_FAST_NORMS(V)                                               \
    BUILTIN T fast_length(V p) { return half_sqrt(dot(p, p)); }            \
    BUILTIN T fast_distance(V a, V b) { return fast_length(a - b); }       \
    BUILTIN V fast_normalize(V p) {                                        \
        T squares = dot(p, p);                                             \
        return p * SELECT(squares < LEAST_NORMAL, 1, half_rsqrt(squares)); \
    }

DEFINE_FAST_NORMS(T)
DEFINE_FAST_NORMS(T2)
DEFINE_FAST_NORMS(T3)
DEFINE_FAST_NORMS(T4)

#include "geometric.cl"
#endif
