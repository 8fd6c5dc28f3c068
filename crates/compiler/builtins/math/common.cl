// The common functions.
#include "real.h"

// `max` and `min` are undefined for NaNs and infinities, so each target takes its one instruction.
#define DEFINE_COMMON(T, WORK)                                                           \
    BUILTIN T max(T x, T y) { return __ferrule_is_gpu() ? fmax(x, y) : x < y ? y : x; }  \
    BUILTIN T min(T x, T y) { return __ferrule_is_gpu() ? fmin(x, y) : y < x ? y : x; }  \
    BUILTIN T clamp(T x, T least, T greatest) { return fmin(fmax(x, least), greatest); } \
    BUILTIN T degrees(T radians) { return radians * (WORK)57.29577951308232; }           \
    BUILTIN T radians(T degrees) { return degrees * (WORK)0.017453292519943295; }        \
    BUILTIN T mix(T x, T y, T a) { return mad((WORK)y - x, (WORK)a, (WORK)x); }          \
    BUILTIN T step(T edge, T x) { return x < edge ? 0 : 1; }                             \
    BUILTIN T sign(T x) { return isnan(x) ? 0 : x == 0 ? x : copysign((T)1, x); }        \
    BUILTIN T smoothstep(T edge0, T edge1, T x) {                                        \
        WORK t = clamp(((WORK)x - edge0) / ((WORK)edge1 - edge0), (WORK)0, (WORK)1);     \
        return t * t * mad(t, (WORK)-2, (WORK)3);                                        \
    }

DEFINE_COMMON(half, float)
DEFINE_COMMON(float, float)
DEFINE_COMMON(double, double)
