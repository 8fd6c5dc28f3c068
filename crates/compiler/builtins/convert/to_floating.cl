// Conversions to floating-point types.
//
// The hardware rounds to nearest. A directed conversion sees on which side of the exact value that
// result lies, and steps to its neighbour if that is the wrong one.
#include "types.h"

typedef struct {
    bool is_above, is_below;
} Side;

#define STEPS(T, ...) \
    HELPER T round_rtz(T nearest, bool is_negative, Side side) { \
        bool is_too_big = is_negative ? side.is_below : side.is_above; \
        return FROM_BITS(T, BITS_OF(T, nearest) - is_too_big); \
    } \
    HELPER T round_rtp(T nearest, bool is_negative, Side side) { \
        SIGNED(T) up = is_negative ? -1 : 1; \
        return FROM_BITS(T, BITS_OF(T, nearest) + (side.is_below ? up : 0)); \
    } \
    HELPER T round_rtn(T nearest, bool is_negative, Side side) { \
        SIGNED(T) down = is_negative ? 1 : -1; \
        return FROM_BITS(T, BITS_OF(T, nearest) + (side.is_above ? down : 0)); \
    }
EACH_FLOATING(STEPS)

#define COMPARE(nearest, exact) (Side){nearest > exact, nearest < exact}

// An integer's nearest value is whole, so it converts back exactly unless it is past the range.
#define INTEGER_SIDE(FROM, TO) \
    HELPER Side side_of(TO nearest, FROM x) { \
        bool is_past = nearest >= (TO)(GREATEST(FROM) / 2 + 1) * 2; \
        FROM back = is_past ? GREATEST(FROM) : (FROM)nearest; \
        return (Side){is_past | (back > x), back < x}; \
    }
EACH_INTEGER(INTEGER_SIDE, float)
EACH_INTEGER(INTEGER_SIDE, double)

#define FLOATING_SIDE(FROM, TO) \
    HELPER Side side_of(TO nearest, FROM x) { return COMPARE((FROM)nearest, x); }
FLOATING_SIDE(double, float)
FLOATING_SIDE(double, half)
FLOATING_SIDE(float, half)

// Rounding twice is harmless when the first step keeps, in its last bit, that it was inexact.
HELPER float round_to_odd(double x) {
    float nearest = x;
    Side side = side_of(nearest, x);
    return as_float(as_uint(round_rtz(nearest, x < 0, side)) | side.is_above | side.is_below);
}

#define EXACT_IN(mode, TO, FROM, VIA) \
    BUILTIN TO convert_##TO##mode(FROM x) { return (VIA)x; }
#define EXACT(FROM, TO, VIA) \
    EXACT_IN(, TO, FROM, VIA) EXACT_IN(_rte, TO, FROM, VIA) EXACT_IN(_rtz, TO, FROM, VIA) \
    EXACT_IN(_rtp, TO, FROM, VIA) EXACT_IN(_rtn, TO, FROM, VIA)

#define DIRECTED(mode, TO, FROM, VIA) \
    BUILTIN TO convert_##TO##mode(FROM x) { \
        TO nearest = convert_##TO(x); \
        return round##mode(nearest, x < 0, side_of(nearest, (VIA)x)); \
    }
#define ROUNDED_BY(nearest, FROM, TO, VIA) \
    BUILTIN TO convert_##TO(FROM x) { return nearest; } \
    BUILTIN TO convert_##TO##_rte(FROM x) { return nearest; } \
    DIRECTED(_rtz, TO, FROM, VIA) DIRECTED(_rtp, TO, FROM, VIA) DIRECTED(_rtn, TO, FROM, VIA)
#define ROUNDED(FROM, TO) ROUNDED_BY(x, FROM, TO, FROM)

// Every integer that is inexact as a float is far beyond the range of half.
#define THROUGH_FLOAT(FROM, ...) ROUNDED_BY((float)x, FROM, half, float)
EACH_INTEGER(THROUGH_FLOAT)
EXACT(half, half, half)
ROUNDED(float, half)
ROUNDED_BY(round_to_odd(x), double, half, double)

#define EXACT_IN_FLOAT(TO) \
    EXACT(char, TO, TO) EXACT(uchar, TO, TO) EXACT(short, TO, TO) EXACT(ushort, TO, TO) \
    EXACT(half, TO, float) EXACT(float, TO, TO)
EXACT_IN_FLOAT(float)
ROUNDED(int, float)
ROUNDED(uint, float)
ROUNDED(long, float)
ROUNDED(ulong, float)
ROUNDED(double, float)

EXACT_IN_FLOAT(double)
EXACT(int, double, double)
EXACT(uint, double, double)
ROUNDED(long, double)
ROUNDED(ulong, double)
EXACT(double, double, double)
