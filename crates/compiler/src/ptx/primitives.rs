//! The primitives of `builtins/primitives.h` as NVVM intrinsics.

use super::WARP_SIZE;
use super::convergence::gather_lanes;
use crate::llvm::{Builder, Module, Value};
use crate::lower::primitive::*;

pub fn define(module: &Module) {
    let replace = |name: &str, make: &dyn Fn(&Builder, Value) -> Value| {
        for call in module.calls_to(name) {
            let result = make(&Builder::before(call), call);
            if call.ty().is_void() { call.erase() } else { call.replace(result) }
        }
    };
    let nvvm = |builder: &Builder, name: &str, args: &[Value]| {
        builder.intrinsic(&format!("nvvm.{name}"), &[], args)
    };

    for (index, axis) in ["x", "y", "z"].into_iter().enumerate() {
        for (name, register) in [(LOCAL_ID[index], "tid"), (GROUP_ID[index], "ctaid")] {
            replace(name, &|builder, call| {
                let id = nvvm(builder, &format!("read.ptx.sreg.{register}.{axis}"), &[]);
                id.copy_result_range(call);
                id
            });
        }
    }
    for (name, intrinsic) in [
        (LANE, "read.ptx.sreg.laneid"),
        (CLOCK, "read.ptx.sreg.clock64"),
        (FENCE_GROUP, "membar.cta"),
        (FENCE_DEVICE, "membar.gl"),
        (FENCE_SYSTEM, "membar.sys"),
        (IS_LOCAL, "isspacep.shared"),
        (IS_PRIVATE, "isspacep.local"),
        (ESTIMATE_RSQRT, "rsqrt.approx.ftz.f"),
    ] {
        replace(name, &|builder, call| nvvm(builder, intrinsic, &call.args().collect::<Vec<_>>()));
    }

    // The aligned form would hang if a warp's threads arrived at different copies of one barrier.
    replace(BARRIER, &|builder, _| nvvm(builder, "barrier.cta.sync.all", &[Value::i32(0)]));
    for name in [SUB_GROUP_BARRIER, GATHER_LANES] {
        replace(name, &|builder, _| gather_lanes(builder));
    }
    replace(BALLOT, &|builder, call| {
        nvvm(builder, "vote.ballot.sync", &[nvvm(builder, "activemask", &[]), call.operand(0)])
    });
    replace(SHUFFLE, &|builder, call| {
        let (here, last_lane) = (nvvm(builder, "activemask", &[]), Value::i32(WARP_SIZE - 1));
        nvvm(builder, "shfl.sync.idx.i32", &[here, call.operand(0), call.operand(1), last_lane])
    });
}
