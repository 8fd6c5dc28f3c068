// The operations that collectives combine values with, for scalars and for vectors.
#pragma once
#include "types.h"

// Makes scalar integers unsigned, since a partial result may overflow where the whole does not.
#define WRAPPING(x) (x * _Generic(x, int: 1u, long: 1ul, ushort: 1u, default: 1))

#define COMBINE_add(a, b) (WRAPPING(a) + b)
#define COMBINE_mul(a, b) (WRAPPING(a) * b)
#define COMBINE_min(a, b) (b < a ? b : a)
#define COMBINE_max(a, b) (b > a ? b : a)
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

// What a work-item puts in. Like `fmin` and `fmax`, the extremes leave NaN out.
#define OPERAND(operation, T, x) \
    (IDENTITY_##operation(T) == 0 ? x : COMBINE_##operation((T)IDENTITY_##operation(T), x))

// Defines a group's logical reductions and scans by its bitwise ones.
#define LOGICAL_COLLECTIVE(group, kind, operation) \
    BUILTIN int group##_##kind##_logical_##operation(int predicate) { \
        return group##_##kind##_##operation((int)(predicate != 0)) & 1; \
    }
#define LOGICAL_KIND(group, kind) \
    LOGICAL_COLLECTIVE(group, kind, and) LOGICAL_COLLECTIVE(group, kind, or) \
    LOGICAL_COLLECTIVE(group, kind, xor)
#define LOGICAL_COLLECTIVES(group) \
    LOGICAL_KIND(group, reduce) LOGICAL_KIND(group, scan_inclusive) LOGICAL_KIND(group, scan_exclusive)
