//! Lets a work-item stop in the middle of a kernel, and go on in a later launch.
//!
//! A GPU cannot take a running group off its cores, so a long group must leave by itself. The steps:
//!
//! 1. [`polls`] proves a bound for each loop, or gives it a *poll*.
//! 2. [`reconvergence`] makes the lanes of a sub-group wait for each other in a way that cannot deadlock,
//!    and that does not depend on when each of them was suspended.
//! 3. [`points`] adds a *suspension point* at each poll, and wherever a work-item may wait for one
//!    that has stopped. There it stops too, and waits again when it is resumed.
//! 4. [`frame`] keeps the values that are live at a point in private memory.
//!
//! A back end defines the functions named below, and moves private and local memory from one launch
//! to the next. [`emulation`] does the same within one launch, so that the CPU device can test the rest.

pub mod cost;
pub mod emulation;
pub mod frame;
pub mod points;
pub mod polls;
pub mod reconvergence;

use crate::llvm::{Builder, Module, Type, Value};

/// `i1 ()`: whether the work-item's time is up.
pub const IS_DUE: &str = "__ferrule_is_due";
/// `i1 (i1)`: a barrier that tells whether any work-item passed true.
pub const BARRIER_ANY: &str = "__ferrule_barrier_any";
/// `i32 (i32 position)`: waits until no lane of the sub-group has a lower position, and returns the
/// lanes that have this one. It returns 0 if a lane has stopped.
pub const MEET: &str = "__ferrule_meet";
/// `void (i32 cause)`: a suspension point, with its [`points::Cause`].
pub const SUSPEND: &str = "__ferrule_suspend";
/// `void (i64 bound)`: starts each iteration of a loop, with its greatest trip count; 0 if it has a poll.
pub const LOOP: &str = "__ferrule_loop";

/// Calls a function that several work-items must reach together, and declares it if need be.
pub fn call(module: &Module, builder: &Builder, name: &str, result: Type, args: &[Value]) -> Value {
    let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
    let function = module.declare(name, Type::function(result, &params));
    ["convergent", "nounwind"].into_iter().for_each(|name| function.add_attribute(name));
    builder.call(function, args)
}
