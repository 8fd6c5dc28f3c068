// Conversions to integer types.
#include "types.h"

// The limits of `TO` that `FROM` can reach.
#define LOW(TO, FROM) \
    (FROM)((long)LEAST(TO) > (long)LEAST(FROM) ? (long)LEAST(TO) : (long)LEAST(FROM))
#define HIGH(TO, FROM) \
    (FROM)((ulong)GREATEST(TO) < (ulong)GREATEST(FROM) ? GREATEST(TO) : GREATEST(FROM))

#define FROM_INTEGER_IN(mode, TO, FROM) \
    BUILTIN TO convert_##TO##mode(FROM x) { return x; } \
    BUILTIN TO convert_##TO##_sat##mode(FROM x) { \
        return x < LOW(TO, FROM) ? LOW(TO, FROM) : x > HIGH(TO, FROM) ? HIGH(TO, FROM) : x; \
    }
#define FROM_INTEGER(FROM, TO) \
    FROM_INTEGER_IN(, TO, FROM) FROM_INTEGER_IN(_rte, TO, FROM) FROM_INTEGER_IN(_rtz, TO, FROM) \
    FROM_INTEGER_IN(_rtp, TO, FROM) FROM_INTEGER_IN(_rtn, TO, FROM)

// Clamps `x`, which is whole or is to be truncated. NaN becomes 0. Comparisons and selects in this
// form are single instructions on the CPU, which `fmin` and `fmax` are not.
#define SATURATE(TO, FROM, PRECISION) \
    HELPER TO saturate_##TO(FROM x) { \
        const FROM low = LEAST(TO), high = (FROM)GREATEST(TO); \
        if (IS_SIGNED(TO)) x = x == x ? x : 0; \
        x = x > low ? x : low; \
        if (BITS(TO) > PRECISION) return x < high ? (TO)x : GREATEST(TO); \
        x = x < high ? x : high; \
        return BITS(TO) < 32 ? (TO)(int)x : (TO)x; \
    }

#define FROM_FLOATING_IN(mode, round, TO, FROM, WORK) \
    BUILTIN TO convert_##TO##mode(FROM x) { return round((WORK)x); } \
    BUILTIN TO convert_##TO##_sat##mode(FROM x) { return saturate_##TO(round((WORK)x)); }
#define FROM_FLOATING(TO, FROM, WORK) \
    FROM_FLOATING_IN(, , TO, FROM, WORK) \
    FROM_FLOATING_IN(_rtz, , TO, FROM, WORK) \
    FROM_FLOATING_IN(_rte, __builtin_elementwise_rint, TO, FROM, WORK) \
    FROM_FLOATING_IN(_rtp, __builtin_elementwise_ceil, TO, FROM, WORK) \
    FROM_FLOATING_IN(_rtn, __builtin_elementwise_floor, TO, FROM, WORK)

#define CONVERSIONS_TO(TO) \
    EACH_INTEGER(FROM_INTEGER, TO) \
    SATURATE(TO, float, FLT_MANT_DIG) \
    SATURATE(TO, double, DBL_MANT_DIG) \
    FROM_FLOATING(TO, half, float) \
    FROM_FLOATING(TO, float, float) \
    FROM_FLOATING(TO, double, double)
CONVERSIONS_TO(char)
CONVERSIONS_TO(uchar)
CONVERSIONS_TO(short)
CONVERSIONS_TO(ushort)
CONVERSIONS_TO(int)
CONVERSIONS_TO(uint)
CONVERSIONS_TO(long)
CONVERSIONS_TO(ulong)
