// Lists of types and widths, and facts about each type, for built-ins that macros define.
#pragma once
#include "builtin.h"

// Each list calls `M(item, ...)` for its items.
#define EACH_SIGNED(M, ...) \
    M(char, __VA_ARGS__) M(short, __VA_ARGS__) M(int, __VA_ARGS__) M(long, __VA_ARGS__)
#define EACH_UNSIGNED(M, ...) \
    M(uchar, __VA_ARGS__) M(ushort, __VA_ARGS__) M(uint, __VA_ARGS__) M(ulong, __VA_ARGS__)
#define EACH_INTEGER(M, ...) EACH_SIGNED(M, __VA_ARGS__) EACH_UNSIGNED(M, __VA_ARGS__)
#define EACH_FLOATING(M, ...) M(half, __VA_ARGS__) M(float, __VA_ARGS__) M(double, __VA_ARGS__)
#define EACH_TYPE(M, ...) EACH_INTEGER(M, __VA_ARGS__) EACH_FLOATING(M, __VA_ARGS__)
#define EACH_EVEN_WIDTH(M, ...) \
    M(2, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
#define EACH_WIDTH(M, ...) M(3, __VA_ARGS__) EACH_EVEN_WIDTH(M, __VA_ARGS__)

// For each type: the signed and the unsigned integer of its size, its least and its greatest value.
#define FACTS_char char, uchar, CHAR_MIN, CHAR_MAX
#define FACTS_uchar char, uchar, 0, UCHAR_MAX
#define FACTS_short short, ushort, SHRT_MIN, SHRT_MAX
#define FACTS_ushort short, ushort, 0, USHRT_MAX
#define FACTS_int int, uint, INT_MIN, INT_MAX
#define FACTS_uint int, uint, 0, UINT_MAX
#define FACTS_long long, ulong, LONG_MIN, LONG_MAX
#define FACTS_ulong long, ulong, 0, ULONG_MAX
#define FACTS_half short, ushort, -INFINITY, INFINITY
#define FACTS_float int, uint, -INFINITY, INFINITY
#define FACTS_double long, ulong, -INFINITY, INFINITY

#define PICK(fact, facts) fact(facts)
#define FIRST(a, b, c, d) a
#define SECOND(a, b, c, d) b
#define THIRD(a, b, c, d) c
#define FOURTH(a, b, c, d) d
#define SIGNED(T) PICK(FIRST, FACTS_##T)
#define UNSIGNED(T) PICK(SECOND, FACTS_##T)
#define LEAST(T) ((T)PICK(THIRD, FACTS_##T))
#define GREATEST(T) ((T)PICK(FOURTH, FACTS_##T))

#define BITS(T) (8 * (int)sizeof(T))
#define IS_SIGNED(T) (LEAST(T) != 0)
#define BITS_OF(T, x) __builtin_astype((T)(x), UNSIGNED(T))
#define FROM_BITS(T, bits) __builtin_astype((UNSIGNED(T))(bits), T)
