//! Moves a value from a register into memory, which `mem2reg` undoes.

use rustc_hash::FxHashMap;

use super::{Builder, Opcode, Value};

impl Value {
    /// Makes all uses of one of this function's instructions or parameters read it from a new
    /// variable, and returns that.
    pub fn demote(self, value: Value) -> Value {
        let variable = Builder::at_start(self.entry()).variable(value.ty());
        // Several edges from one block must bring a phi the very same value.
        let mut loads = FxHashMap::default();
        for user in value.users() {
            for (index, _) in (0..).zip(user.operands()).filter(|&(_, operand)| operand == value) {
                let is_phi = user.is(Opcode::LLVMPHI);
                let place = if is_phi { user.incoming_block(index).terminator() } else { user };
                let load = || Builder::before(place).load(value.ty(), variable);
                user.set_operand(index, *loads.entry(place).or_insert_with(load));
            }
        }
        let after = match value.opcode() {
            None => variable.next(),
            Some(Opcode::LLVMPHI) => Some(value.block().first_non_phi()),
            Some(_) => value.next(),
        };
        Builder::before(after.expect("a terminator follows")).store(value, variable);
        variable
    }
}
