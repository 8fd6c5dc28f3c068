// The operations that collectives combine values with, and the identity of each.
#pragma once
#include "types.h"

// Integers wrap: they are added and multiplied as `ulong`, which the optimiser narrows again.
#define WRAPPING(x) _Generic(x, half: x, float: x, double: x, default: (ulong)x)

#define COMBINE_add(a, b) (WRAPPING(a) + b)
#define COMBINE_mul(a, b) (WRAPPING(a) * b)
#define COMBINE_min(a, b) lesser(a, b)
#define COMBINE_max(a, b) greater(a, b)
#define COMBINE_and(a, b) (a & b)
#define COMBINE_or(a, b) (a | b)
#define COMBINE_xor(a, b) (a ^ b)

#define IDENTITY_add(T) 0
#define IDENTITY_mul(T) 1
#define IDENTITY_min(T) GREATEST(T)
#define IDENTITY_max(T) LEAST(T)
#define IDENTITY_and(T) -1
#define IDENTITY_or(T) 0
#define IDENTITY_xor(T) 0

// Like `fmin` and `fmax`, these prefer any number to NaN.
#define EXTREMES(T, ...) \
    HELPER T lesser(T a, T b) { return b < a || a != a ? b : a; } \
    HELPER T greater(T a, T b) { return b > a || a != a ? b : a; }
EACH_TYPE(EXTREMES)
