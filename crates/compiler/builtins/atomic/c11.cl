// The atomic functions of OpenCL C 2.0, and those of cl_ext_float_atomics.
#include "types.h"

// An instruction's order and scope are constants. So are a call's, nearly always, and then these
// choices fold away. `ordered` is the order between relaxed and sequentially consistent.
#define AT_SCOPE(operation, ...) \
    (scope == memory_scope_all_svm_devices ? operation(__VA_ARGS__, __MEMORY_SCOPE_SYSTEM) \
     : scope == memory_scope_device ? operation(__VA_ARGS__, __MEMORY_SCOPE_DEVICE) \
                                    : operation(__VA_ARGS__, __MEMORY_SCOPE_WRKGRP))
#define IN_ORDER(ordered, operation, ...) \
    (order == memory_order_relaxed ? AT_SCOPE(operation, __VA_ARGS__, __ATOMIC_RELAXED) \
     : order == memory_order_seq_cst ? AT_SCOPE(operation, __VA_ARGS__, __ATOMIC_SEQ_CST) \
                                     : AT_SCOPE(operation, __VA_ARGS__, ordered))

#define LIST(...) __VA_ARGS__

// Defines all three forms of a function; the body of the longest follows.
#define ATOMIC(R, name, parameters, arguments) \
    BUILTIN R name##_explicit(LIST parameters, memory_order order, memory_scope scope); \
    BUILTIN R name##_explicit(LIST parameters, memory_order order) { \
        return name##_explicit(LIST arguments, order, memory_scope_device); \
    } \
    BUILTIN R name parameters { return name##_explicit(LIST arguments, memory_order_seq_cst); } \
    BUILTIN R name##_explicit(LIST parameters, memory_order order, memory_scope scope)

#define FETCH(operation, T, OPERAND) \
    ATOMIC(T, atomic_fetch_##operation, (volatile atomic_##T * p, OPERAND x), (p, x)) { \
        return IN_ORDER(__ATOMIC_ACQ_REL, __scoped_atomic_fetch_##operation, (T*)p, (T)x); \
    }

#define COMPARE_EXCHANGE(p, expected, x, order, scope) \
    __scoped_atomic_compare_exchange_n(p, expected, x, false, order, \
                                       order == __ATOMIC_ACQ_REL ? __ATOMIC_ACQUIRE : order, scope)

// The weak form never fails spuriously. The orders are numbered from weakest to strongest.
#define COMPARE_EXCHANGES(name, T) \
    BUILTIN bool name##_explicit(volatile atomic_##T* p, T* expected, T x, memory_order success, \
                                 memory_order failure, memory_scope scope) { \
        memory_order order = success < failure ? failure : success; \
        UNSIGNED(T) found = BITS_OF(T, *expected); \
        bool is_same = \
            IN_ORDER(__ATOMIC_ACQ_REL, COMPARE_EXCHANGE, (UNSIGNED(T)*)p, &found, BITS_OF(T, x)); \
        if (!is_same) *expected = FROM_BITS(T, found); \
        return is_same; \
    } \
    BUILTIN bool name##_explicit(volatile atomic_##T* p, T* expected, T x, memory_order success, \
                                 memory_order failure) { \
        return name##_explicit(p, expected, x, success, failure, memory_scope_device); \
    } \
    BUILTIN bool name(volatile atomic_##T* p, T* expected, T x) { \
        return name##_explicit(p, expected, x, memory_order_seq_cst, memory_order_seq_cst); \
    }

#define ANY_ATOMIC(T) \
    BUILTIN void atomic_init(volatile atomic_##T* p, T x) { *(T*)p = x; } \
    ATOMIC(T, atomic_load, (volatile atomic_##T * p), (p)) { \
        return FROM_BITS(T, IN_ORDER(__ATOMIC_ACQUIRE, __scoped_atomic_load_n, (UNSIGNED(T)*)p)); \
    } \
    ATOMIC(void, atomic_store, (volatile atomic_##T * p, T x), (p, x)) { \
        IN_ORDER(__ATOMIC_RELEASE, __scoped_atomic_store_n, (UNSIGNED(T)*)p, BITS_OF(T, x)); \
    } \
    ATOMIC(T, atomic_exchange, (volatile atomic_##T * p, T x), (p, x)) { \
        UNSIGNED(T) bits = BITS_OF(T, x); \
        bits = IN_ORDER(__ATOMIC_ACQ_REL, __scoped_atomic_exchange_n, (UNSIGNED(T)*)p, bits); \
        return FROM_BITS(T, bits); \
    } \
    COMPARE_EXCHANGES(atomic_compare_exchange_strong, T) \
    COMPARE_EXCHANGES(atomic_compare_exchange_weak, T)

#define INTEGER_ATOMIC(T) \
    ANY_ATOMIC(T) FETCH(add, T, T) FETCH(sub, T, T) FETCH(min, T, T) FETCH(max, T, T) \
    FETCH(and, T, T) FETCH(or, T, T) FETCH(xor, T, T)

// A GPU has no such instruction, and a loop of exchanges there costs the square of the rivals. But
// positive reals are in the order of signed integers, and negative ones in the reverse order of
// unsigned integers. Only a stored NaN of one sign outlasts that, and is left to the loop.
#define EXTREME(operation, opposite, is_lasting_negative, T) \
    ATOMIC(T, atomic_fetch_##operation, (volatile atomic_##T * p, T x), (p, x)) { \
        if (__ferrule_is_gpu() && x == x) { \
            SIGNED(T) bits = BITS_OF(T, x); \
            bits = bits < 0 \
                ? IN_ORDER(__ATOMIC_ACQ_REL, __scoped_atomic_fetch_##opposite, (UNSIGNED(T)*)p, bits) \
                : IN_ORDER(__ATOMIC_ACQ_REL, __scoped_atomic_fetch_##operation, (SIGNED(T)*)p, bits); \
            T found = FROM_BITS(T, bits); \
            if (found == found || (bits < 0) != is_lasting_negative) return found; \
        } \
        return IN_ORDER(__ATOMIC_ACQ_REL, __scoped_atomic_fetch_##operation, (T*)p, x); \
    }

// A GPU's addition of floats flushes denormals, which shows only if the operand is tiny. Exchanges
// serve for those. Zero changes nothing but a stored -0, so it needs no second try.
#define REAL_ATOMIC(T) \
    ANY_ATOMIC(T) EXTREME(min, max, true, T) EXTREME(max, min, false, T) \
    ATOMIC(T, atomic_fetch_add, (volatile atomic_##T * p, T x), (p, x)) { \
        if (BITS(T) == 32 && __ferrule_is_gpu() && __builtin_elementwise_abs(x) < 0x1p-100f) { \
            T found = -0.0f; \
            while (!atomic_compare_exchange_strong_explicit(p, &found, found + x, order, \
                                                            memory_order_relaxed, scope) && x != 0) {} \
            return found; \
        } \
        return IN_ORDER(__ATOMIC_ACQ_REL, __scoped_atomic_fetch_add, (T*)p, x); \
    } \
    ATOMIC(T, atomic_fetch_sub, (volatile atomic_##T * p, T x), (p, x)) { \
        return atomic_fetch_add_explicit(p, -x, order, scope); \
    }

INTEGER_ATOMIC(int)
INTEGER_ATOMIC(uint)
INTEGER_ATOMIC(long)
INTEGER_ATOMIC(ulong)
REAL_ATOMIC(float)
REAL_ATOMIC(double)

// An `atomic_uintptr_t` moves by a `ptrdiff_t`.
FETCH(add, ulong, long)
FETCH(sub, ulong, long)

ATOMIC(bool, atomic_flag_test_and_set, (volatile atomic_flag * flag), (flag)) {
    return atomic_exchange_explicit(flag, 1, order, scope);
}

ATOMIC(void, atomic_flag_clear, (volatile atomic_flag * flag), (flag)) {
    atomic_store_explicit(flag, 0, order, scope);
}
