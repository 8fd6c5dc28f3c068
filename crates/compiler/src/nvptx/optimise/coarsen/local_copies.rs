//! Gives each group of a coarse block its own copy of the local memory.

use std::mem::offset_of;

use ferrule_binary::abi::{LaunchHeader, MAX_ALIGN};

use crate::analysis::local_memory::LocalLayout;
use crate::library::space;
use crate::llvm::{Builder, Linkage, Module, Type, Value};
use crate::lower::Assumptions;

const ARGUMENT_BYTES: u32 = offset_of!(LaunchHeader, dynamic_local_bytes) as u32;

pub struct LocalCopies {
    /// The number of a group's copy. It is 0 in the original code.
    pub index: Value,
    /// Each variable, with the distance between its copies.
    variables: Vec<(Value, u32)>,
}

impl LocalCopies {
    /// Makes each address depend on [`Self::index`]. `None` if the size of the `local` arguments is open.
    pub fn new(module: &Module, function: Value, assumptions: &Assumptions) -> Option<Self> {
        let with_stride = |(variable, _): (Value, u64)| {
            let bytes = match variable.is_declaration() {
                true => assumptions.offered().known_word(ARGUMENT_BYTES)?,
                false => module.layout().size(variable.value_type()).try_into().ok()?,
            };
            Some((variable, bytes.checked_next_multiple_of(variable.align().max(MAX_ALIGN))?))
        };
        let all = LocalLayout::new(module, 0, |_| 1).offsets.into_iter();
        let variables: Vec<_> =
            all.filter(|it| it.0.is_used()).map(with_stride).collect::<Option<_>>()?;
        let index = Builder::at_start(function.entry()).freeze(Value::i32(0));
        function.relocate_variables(&mut |builder, variable| {
            let stride = variables.iter().find(|it| it.0 == variable)?.1;
            Some(builder.offset(variable, builder.mul(index, Value::i32(stride))))
        });
        // The addresses were put before it.
        if function.entry().first_non_phi() != index {
            Builder::at_start(function.entry()).take(index);
        }
        Some(Self { index, variables })
    }

    /// Of one copy.
    pub fn bytes(&self) -> u64 {
        self.variables.iter().map(|&(_, stride)| u64::from(stride)).sum()
    }

    /// Makes room for `count` copies.
    pub fn allocate(&self, module: &Module, count: u32, assumptions: &mut Assumptions) {
        for (number, &(variable, stride)) in self.variables.iter().enumerate() {
            if variable.is_declaration() {
                assumptions.word(ARGUMENT_BYTES);
            }
            let ty = Type::i8().array(u64::from(count * stride));
            let all = module.add_variable(&format!("local_{number}"), ty, space::LOCAL);
            all.set_initializer(ty.undef());
            all.set_linkage(Linkage::LLVMInternalLinkage);
            variable.replace(all.with_align(variable.align().max(MAX_ALIGN)));
        }
        self.index.replace(Value::i32(0));
    }
}
