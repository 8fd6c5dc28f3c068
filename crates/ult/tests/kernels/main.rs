//! Kernels that run through the C API on every real device; see `Rig::each`.
//!
//! The executable needs only `ferrulec`, so it can be carried to a machine with a GPU.

mod atomics;
mod builtins;
mod calls;
mod collectives;
mod compiler_process;
mod control_flow;
mod device_enqueue;
mod extensions;
mod float_bits;
mod gpu_paths;
mod gradient_phase;
mod hot;
mod images;
mod layouts;
mod long_kernels;
mod masks;
mod own_loops;
mod pipes;
mod pointers;
mod printf;
mod private_arrays;
mod programs;
mod ranges;
mod traffic;
mod waits;

/// Planes after the first do nothing. With this many work-items, a launch gets optimised code at once.
const HOT_ITEMS: usize = 1 << 19;
