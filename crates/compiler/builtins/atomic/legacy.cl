// The atomic functions of OpenCL 1.0 to 1.2, which order no other access.
#include "types.h"

#define SCOPE_local __MEMORY_SCOPE_WRKGRP
#define SCOPE_global __MEMORY_SCOPE_DEVICE
#define SCOPE_generic __MEMORY_SCOPE_DEVICE

#define UPDATE(name, operation, T, space) \
    BUILTIN T name(volatile space T* p, T x) { \
        return __scoped_atomic_##operation((space T*)p, x, __ATOMIC_RELAXED, SCOPE_##space); \
    }

#define ATOMICS_IN(space, prefix, T) \
    UPDATE(prefix##_add, fetch_add, T, space) \
    UPDATE(prefix##_sub, fetch_sub, T, space) \
    UPDATE(prefix##_min, fetch_min, T, space) \
    UPDATE(prefix##_max, fetch_max, T, space) \
    UPDATE(prefix##_and, fetch_and, T, space) \
    UPDATE(prefix##_or, fetch_or, T, space) \
    UPDATE(prefix##_xor, fetch_xor, T, space) \
    UPDATE(prefix##_xchg, exchange_n, T, space) \
    BUILTIN T prefix##_inc(volatile space T* p) { return prefix##_add(p, (T)1); } \
    BUILTIN T prefix##_dec(volatile space T* p) { return prefix##_add(p, (T)-1); } \
    BUILTIN T prefix##_cmpxchg(volatile space T* p, T expected, T x) { \
        __scoped_atomic_compare_exchange_n((space T*)p, &expected, x, false, __ATOMIC_RELAXED, \
                                           __ATOMIC_RELAXED, SCOPE_##space); \
        return expected; \
    }

#define ATOMICS(space) \
    ATOMICS_IN(space, atomic, int) \
    ATOMICS_IN(space, atomic, uint) \
    ATOMICS_IN(space, atom, int) \
    ATOMICS_IN(space, atom, uint) \
    ATOMICS_IN(space, atom, long) \
    ATOMICS_IN(space, atom, ulong) \
    BUILTIN float atomic_xchg(volatile space float* p, float x) { \
        return as_float(atomic_xchg((volatile space int*)p, as_int(x))); \
    }
ATOMICS(global)
ATOMICS(local)
// C++ for OpenCL has these too.
ATOMICS(generic)
