// cl_khr_kernel_clock: one counter serves every scope.
#include "builtin.h"

#define CLOCK(scope) \
    BUILTIN ulong clock_read_##scope() { return __ferrule_clock(); } \
    BUILTIN uint2 clock_read_hilo_##scope() { return as_uint2(__ferrule_clock()); }
CLOCK(device)
CLOCK(work_group)
CLOCK(sub_group)
