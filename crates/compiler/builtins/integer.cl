// The integer functions.
#include "target/nvptx/intrinsics.h"
#include "types.h"

#define ANY_INTEGER(T, ...) ANY_INTEGER_WITH(T, UNSIGNED(T))
#define ANY_INTEGER_WITH(T, U) \
    BUILTIN U abs(T x) { return x < 0 ? -(U)x : (U)x; } \
    BUILTIN U abs_diff(T x, T y) { \
        if (BITS(T) > 16 || !__ferrule_is_gpu()) return (U)max(x, y) - (U)min(x, y); \
        uint difference = gpu_add_difference(x, y, 0); \
        __builtin_assume(difference <= (U)-1); \
        return difference; \
    } \
    BUILTIN T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); } \
    BUILTIN T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); } \
    BUILTIN T min(T x, T y) { return y < x ? y : x; } \
    BUILTIN T max(T x, T y) { return x < y ? y : x; } \
    BUILTIN T clamp(T x, T low, T high) { return min(max(x, low), high); } \
    BUILTIN T clz(T x) { return __builtin_clzg((U)x, BITS(T)); } \
    BUILTIN T ctz(T x) { return __builtin_ctzg((U)x, BITS(T)); } \
    BUILTIN T popcount(T x) { return __builtin_popcountg((U)x); } \
    BUILTIN T rotate(T x, T count) { return __builtin_elementwise_fshl((U)x, (U)x, (U)count); } \
    BUILTIN T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); } \
    BUILTIN T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); } \
    BUILTIN T mad_hi(T x, T y, T z) { return (U)mul_hi(x, y) + (U)z; }
EACH_INTEGER(ANY_INTEGER)

// `WIDE` has twice the bits of `T`.
#define NARROW_INTEGER(T, WIDE) \
    BUILTIN T mul_hi(T x, T y) { return (WIDE)x * y >> BITS(T); } \
    BUILTIN T mad_sat(T x, T y, T z) { \
        return clamp((WIDE)((WIDE)x * y + z), (WIDE)LEAST(T), (WIDE)GREATEST(T)); \
    } \
    BUILTIN WIDE upsample(T high, UNSIGNED(T) low) { return (WIDE)high << BITS(T) | low; }
NARROW_INTEGER(char, short)
NARROW_INTEGER(uchar, ushort)
NARROW_INTEGER(short, int)
NARROW_INTEGER(ushort, uint)
NARROW_INTEGER(int, long)
NARROW_INTEGER(uint, ulong)

BUILTIN ulong mul_hi(ulong x, ulong y) { return (unsigned _BitInt(128))x * y >> 64; }

BUILTIN long mul_hi(long x, long y) {
    return mul_hi((ulong)x, (ulong)y) - (x >> 63 & y) - (y >> 63 & x);
}

BUILTIN ulong mad_sat(ulong x, ulong y, ulong z) {
    return mul_hi(x, y) ? ULONG_MAX : add_sat(x * y, z);
}

BUILTIN long mad_sat(long x, long y, long z) {
    ulong low = (ulong)x * y + z;
    long high = mul_hi(x, y) + (z >> 63) + (low < (ulong)z);
    return high == (long)low >> 63 ? low : high >> 63 ^ LONG_MAX;
}

// Operands beyond 24 bits have no specified result, and a full product is the fastest everywhere.
BUILTIN int mul24(int x, int y) { return (uint)x * y; }
BUILTIN uint mul24(uint x, uint y) { return x * y; }
BUILTIN int mad24(int x, int y, int z) { return (uint)x * y + z; }
BUILTIN uint mad24(uint x, uint y, uint z) { return x * y + z; }

// cl_khr_extended_bit_ops. A field may be empty or fill the value, so shifts are guarded.
#define BIT_FIELDS(T, ...) BIT_FIELDS_WITH(T, SIGNED(T), UNSIGNED(T))
#define BIT_FIELDS_WITH(T, S, U) \
    BUILTIN T bit_reverse(T x) { return __builtin_elementwise_bitreverse(x); } \
    BUILTIN T bitfield_insert(T base, T field, uint offset, uint count) { \
        U mask = count ? (U)((U)-1 >> (BITS(T) - count)) << offset : 0; \
        return (base & ~mask) | ((U)field << offset & mask); \
    } \
    BUILTIN S bitfield_extract_signed(T base, uint offset, uint count) { \
        S at_top = (U)base << (BITS(T) - offset - count); \
        return count ? at_top >> (BITS(T) - count) : 0; \
    } \
    BUILTIN U bitfield_extract_unsigned(T base, uint offset, uint count) { \
        U at_top = (U)base << (BITS(T) - offset - count); \
        return count ? at_top >> (BITS(T) - count) : 0; \
    }
EACH_INTEGER(BIT_FIELDS)

// cl_khr_integer_dot_product
#define DOT_PRODUCT(R, A, B, letters) \
    BUILTIN R dot(A##4 a, B##4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; } \
    BUILTIN R dot_acc_sat(A##4 a, B##4 b, R sum) { return add_sat(dot(a, b), sum); } \
    BUILTIN R dot_4x8packed_##letters##_##R(uint a, uint b) { \
        return dot(UNPACK(A, a), UNPACK(B, b)); \
    } \
    BUILTIN R dot_acc_sat_4x8packed_##letters##_##R(uint a, uint b, R sum) { \
        return dot_acc_sat(UNPACK(A, a), UNPACK(B, b), sum); \
    }
#define UNPACK(T, word) (T##4)((T)word, (T)(word >> 8), (T)(word >> 16), (T)(word >> 24))
DOT_PRODUCT(uint, uchar, uchar, uu)
DOT_PRODUCT(int, char, char, ss)
DOT_PRODUCT(int, uchar, char, us)
DOT_PRODUCT(int, char, uchar, su)
