// Instructions of NVIDIA's GPUs, for use under `__ferrule_is_gpu()`. The errors are those that
// the PTX manual gives. A `_flushed` form treats denormals as 0 and is one instruction.
#pragma once
#include "builtin.h"

#define NVVM(name) __asm__("llvm.nvvm." name) PURE

// 2 ulp.
float gpu_exp2(float) NVVM("ex2.approx.f32");
float gpu_exp2_flushed(float) NVVM("ex2.approx.ftz.f32");
float gpu_rsqrt(float) NVVM("rsqrt.approx.f");
float gpu_rsqrt_flushed(float) NVVM("rsqrt.approx.ftz.f");
double gpu_rsqrt_double(double) NVVM("rsqrt.approx.d");
float gpu_sqrt(float) NVVM("sqrt.approx.f");
float gpu_sqrt_flushed(float) NVVM("sqrt.approx.ftz.f");

// 1 ulp.
float gpu_recip_flushed(float) NVVM("rcp.approx.ftz.f");

// Absolute errors near 2^-22, for angles within a turn.
float gpu_log2(float) NVVM("lg2.approx.f");
float gpu_log2_flushed(float) NVVM("lg2.approx.ftz.f");
float gpu_sin_flushed(float) NVVM("sin.approx.ftz.f");
float gpu_cos_flushed(float) NVVM("cos.approx.ftz.f");

// |x - y| + z in one instruction, where arithmetic on narrow types would take eight.
int gpu_add_difference(int x, int y, int z) NVVM("sad.i");
