//! Tells the code generator how to build each function.
//!
//! ```text
//! define void @run_groups(...)    =>    ... "prefer-vector-width"="256" "probe-stack"="inline-asm"
//! ```
//!
//! Needs no analysis. Constant time.

use crate::cpu::target::VectorIsa;
use crate::llvm::{Context, Value};

pub fn set(function: Value, isa: &VectorIsa) {
    function.set_string_attribute("prefer-vector-width", &(isa.vector_bytes * 8).to_string());
    if isa.is_scalable {
        function.fix_vector_scale(isa.vector_bytes / 16);
        Context::count_scalable_frames();
    }
    // A frame larger than the guard page must not step over it.
    function.set_string_attribute("probe-stack", "inline-asm");
    // The warning is how LLVM tells the size of a frame.
    function.set_string_attribute("warn-stack-size", "0");
    function.set_string_attribute("frame-pointer", "none");
    function.remove_attribute("uwtable");
    function.forbid_library_calls();
}
