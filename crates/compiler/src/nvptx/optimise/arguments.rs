//! Marks what is known of the memory that arguments point to.
//!
//! After `align-arguments`, the code generator loads and stores neighbours together. After
//! `mark-invariant-loads`, it reads memory that no work-item writes through the non-coherent cache, and
//! NVIDIA's assembler may move those loads across stores and barriers:
//!
//! ```text
//! vload4(i, a)     =>    ld.global.v4, instead of four loads
//! out[i] = b[i]    =>    ld.global.nc
//! ```
//!
//! Needs: a variant with aligned or with disjoint buffers, pointer roots, and `spir64`'s address spaces.
//! Each load is compared with each root that is written.

use ferrule_binary::code::Variant;
use ferrule_binary::program::{ArgKind, KernelInfo};
use rustc_hash::FxHashSet;

use crate::analysis::{Root, Roots, effects, launch_block};
use crate::library::space;
use crate::llvm::{Module, Opcode, Value};
use crate::lower::Assumptions;

pub fn align(module: &Module, function: Value, info: &KernelInfo, assumptions: &mut Assumptions) {
    let loads = launch_block::loads(function, module.layout());
    for (pointer, offset) in loads.filter(|(load, _)| load.ty().is_ptr()) {
        match info.args.iter().find(|arg| arg.offset == offset).map(|arg| arg.kind) {
            Some(ArgKind::Image(..)) if assumptions.aligned() => align_pixels(module, pointer),
            Some(ArgKind::Global | ArgKind::Constant) if assumptions.aligned() => {
                pointer
                    .set_metadata("align", Some(Value::node(&[Value::i64(Variant::ALIGN as i64)])));
            }
            _ => {}
        }
    }
}

pub fn mark_invariant_loads(
    module: &Module,
    function: Value,
    info: &KernelInfo,
    assumptions: &mut Assumptions,
) {
    let roots = Roots::new(function, info, module.layout());
    let changed: FxHashSet<Root> =
        function.instructions().into_iter().flat_map(|it| changed_by(it, &roots)).collect();
    for load in module.functions().flat_map(Value::instructions).filter(|&it| is_plain_load(it)) {
        let root = roots.of(load.operand(0));
        let stays = |disjoint| !changed.iter().any(|other| root.may_overlap(*other, disjoint));
        let is_invariant = match root {
            Root::Argument(_) => stays(false) || (stays(true) && assumptions.disjoint()),
            // A helper has no argument that is a pointer, so it reads only the library's tables.
            _ if root == Root::Program || load.block().function() != function => {
                load.operand(0).ty().address_space() == space::CONSTANT
            }
            _ => false,
        };
        if is_invariant {
            load.set_metadata("invariant.load", Some(Value::node(&[])));
        }
    }
}

/// The memory that an instruction may write, or in which it expects the writes of others.
fn changed_by(instruction: Value, roots: &Roots) -> Vec<Root> {
    // Inline PTX may take its addresses as integers.
    if instruction.is(Opcode::LLVMCall)
        && instruction.assembly().is_some_and(|text| text.contains('['))
    {
        return vec![Root::Unknown];
    }
    let count = match instruction {
        _ if is_plain_load(instruction) => 0,
        _ if effects::is_bulk_access(instruction) => 1,
        _ => usize::MAX,
    };
    effects::pointers(instruction).take(count).map(|pointer| roots.of(pointer)).collect()
}

/// The library allows for pixels in host memory that are not aligned to their size. Here the first is aligned,
/// and pitches are multiples of a pixel.
fn align_pixels(module: &Module, pointer: Value) {
    for user in pointer.users() {
        let pixel = match user.opcode() {
            Some(Opcode::LLVMLoad) => user,
            Some(Opcode::LLVMStore) if user.operand(1) == pointer => user.operand(0),
            Some(Opcode::LLVMGetElementPtr) => {
                align_pixels(module, user);
                continue;
            }
            _ => continue,
        };
        user.with_align(module.layout().align(pixel.ty()));
    }
}

fn is_plain_load(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && !instruction.is_volatile() && !instruction.is_atomic()
}
