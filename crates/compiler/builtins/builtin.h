// What every file of the built-in library uses.
//
// A built-in is written once, for scalars and generic pointers. Linking makes its vector and
// address-space forms by the rules in `src/library/overload.rs`.
#pragma once
#include "primitives.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline))
// Stays a call, which the CPU makes once for each active lane.
#define SLOW_PATH static __attribute__((overloadable, noinline))

#define CAT_EXPANDED(a, b) a##b
#define CAT(a, b) CAT_EXPANDED(a, b)
