//! Functions and their control flow. Each SPIR-V block becomes exactly one IR block.

use anyhow::{Context as _, Result, bail, ensure};
use rspirv::spirv::{FunctionParameterAttribute, Op};
use rustc_hash::FxHashMap;

use super::instruction::{Id, Instruction, number};
use super::types::{Shape, is_integers};
use super::{Operand, Reader};
use crate::llvm::{Block, Type, Value};
use crate::spir;

#[derive(Clone)]
pub struct Function {
    pub value: Value,
    /// The id and the type of each.
    pub params: Vec<(Id, Id)>,
}

#[derive(Default)]
pub struct Body {
    pub values: FxHashMap<Id, Operand>,
    blocks: FxHashMap<Id, Block>,
    /// Whether a block has begun and has no terminator yet.
    is_open: bool,
}

impl Reader<'_> {
    /// `code` is the rest of the module from the first `OpFunction` on.
    pub(super) fn define_functions(&mut self, code: &[Instruction]) -> Result<()> {
        let code: Vec<_> = code.iter().filter(|each| !self.notes.covers(each)).copied().collect();
        let mut bodies = Vec::new();
        for function in code.split_inclusive(|instruction| instruction.op == Op::FunctionEnd) {
            let [header, inner @ .., end] = function else { bail!("a function is cut short") };
            ensure!(header.op == Op::Function, "{} is outside any function", header.describe());
            ensure!(end.op == Op::FunctionEnd, "{} has no OpFunctionEnd", header.describe());
            let count = inner.iter().take_while(|each| each.op == Op::FunctionParameter).count();
            let (params, body) = inner.split_at(count);
            self.declare_function(header, params, !body.is_empty())
                .with_context(|| header.describe())?;
            bodies.extend((!body.is_empty()).then_some((header, body)));
        }
        bodies.into_iter().try_for_each(|(header, body)| self.define_function(header, body))
    }

    fn declare_function(
        &mut self,
        header: &Instruction,
        params: &[Instruction],
        has_body: bool,
    ) -> Result<()> {
        let Shape::Function(signature) = self.types.shape(header.word(1)?)? else {
            bail!("its type is no function type")
        };
        let matches = params.iter().map(|param| param.ty).eq(signature[1..].iter().copied());
        ensure!(matches, "its parameters do not match its type");
        let (name, linkage) = self.symbol(header.id)?;
        ensure!(has_body == linkage.is_some(), "it must have either a body or import linkage");

        let value = self.module.add_function(&name, self.types.ir(header.word(1)?)?);
        linkage.into_iter().for_each(|linkage| value.set_linkage(linkage));
        let params: Vec<_> = params.iter().map(|param| (param.id, param.ty)).collect();
        if !value.is_intrinsic() {
            value.set_calling_convention(spir::FUNCTION_CONVENTION);
            self.add_attributes(value, &params)?;
        }
        self.functions.insert(header.id, Function { value, params });
        Ok(())
    }

    pub(super) fn add_attributes(&self, function: Value, params: &[(Id, Id)]) -> Result<()> {
        function.add_attribute("convergent");
        function.add_attribute("nounwind");
        for (index, &(id, ty)) in (0..).zip(params) {
            if self.notes.param_is(id, FunctionParameterAttribute::ByVal) {
                let pointee = self.types.sized(self.types.pointee(ty)?)?;
                function.pass_by_value(index, pointee);
                function.add_param_attribute(index, "align", self.alignment(id, pointee)?.into());
            }
        }
        Ok(())
    }

    fn define_function(&mut self, header: &Instruction, body: &[Instruction]) -> Result<()> {
        let Function { value: function, params } = self.functions[&header.id].clone();
        self.body = Body::default();
        for ((id, ty), value) in params.into_iter().zip(function.params()) {
            self.body.values.insert(id, Operand { value, ty, is_packed: false });
        }
        for label in body.iter().filter(|instruction| instruction.op == Op::Label) {
            self.body.blocks.insert(label.id, function.append_block());
        }
        if let Some(lines) = &self.lines {
            let entry = self.notes.entry_points.iter().find(|it| it.function == header.id);
            lines.start_function(
                function,
                entry.map_or(self.notes.name(header.id), |it| &it.name),
                body,
            );
        }
        for instruction in body {
            self.builder.set_location(self.lines.as_ref().and_then(|it| it.location(instruction)));
            self.step(instruction).with_context(|| instruction.describe())?;
        }
        self.builder.set_location(None);
        ensure!(!self.body.is_open, "{}: its last block has no end", header.describe());
        self.describe_variables(function, body);

        let mut edges = FxHashMap::default();
        for (from, to) in
            function.blocks().flat_map(|from| from.successors().map(move |to| (from, to)))
        {
            *edges.entry((from, to)).or_insert(0) += 1;
        }
        for phi in body.iter().filter(|instruction| instruction.op == Op::Phi) {
            self.complete_phi(phi, &edges).with_context(|| phi.describe())?;
        }
        Ok(())
    }

    fn step(&mut self, instruction: &Instruction) -> Result<()> {
        if instruction.op == Op::Label {
            ensure!(!self.body.is_open, "the block before it has no end");
            self.builder.move_to_end(self.block(instruction.id)?);
            self.body.is_open = true;
            return Ok(());
        }
        ensure!(self.body.is_open, "it is outside any block");
        if self.terminate(instruction)? {
            self.body.is_open = false;
            return Ok(());
        }
        let value = match instruction.op {
            Op::Phi => self.builder.phi(self.result_type(instruction)?),
            _ => self.compute(instruction)?,
        };
        if instruction.id != 0 && !self.types.ir(instruction.ty)?.is_void() {
            let is_packed = self.leads_into_packed(instruction);
            let operand = Operand { is_packed, ..self.result(instruction, value)? };
            self.body.values.insert(instruction.id, operand);
        }
        Ok(())
    }

    /// False for an instruction that ends no block.
    fn terminate(&mut self, instruction: &Instruction) -> Result<bool> {
        match (instruction.op, instruction.operands) {
            (Op::Return, _) => self.builder.ret_void(),
            (Op::Unreachable, _) => self.builder.unreachable(),
            (Op::ReturnValue, _) => {
                let ty = self.builder.block().function().value_type().result();
                let value = self.value_of(instruction, 0, ty)?;
                self.builder.ret(value)
            }
            (Op::Branch, &[to]) => self.builder.br(self.block(to)?),
            (Op::BranchConditional, &[_, yes, no, ..]) => {
                let condition = self.value_of(instruction, 0, Type::i1())?;
                self.builder.cond_br(condition, self.block(yes)?, self.block(no)?)
            }
            (Op::Switch, [_, default, cases @ ..]) => {
                let selector =
                    self.value_if(instruction, 0, |ty| ty.is_int() && is_integers(ty))?;
                let width = selector.ty().bits().div_ceil(32) as usize;
                ensure!(cases.len().is_multiple_of(width + 1), "a case is cut short");
                let switch = self.builder.switch(selector, self.block(*default)?);
                for case in cases.chunks(width + 1) {
                    let value = selector.ty().const_int(number(&case[..width]) as i64);
                    switch.add_case(value, self.block(case[width])?);
                }
                switch
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// SPIR-V names each predecessor once, and IR once for each edge.
    fn complete_phi(
        &mut self,
        instruction: &Instruction,
        edges: &FxHashMap<(Block, Block), u32>,
    ) -> Result<()> {
        let phi = self.lookup(instruction.id)?.value;
        let mut seen = rustc_hash::FxHashSet::default();
        for index in (0..instruction.operands.len()).step_by(2) {
            let value = self.value_of(instruction, index, phi.ty())?;
            let from = self.block(instruction.word(index + 1)?)?;
            let count = edges
                .get(&(from, phi.block()))
                .context("it names a block that never leads here")?;
            if seen.insert(from) {
                (0..*count).for_each(|_| phi.add_incoming(value, from));
            }
        }
        Ok(())
    }

    fn block(&self, label: Id) -> Result<Block> {
        self.body.blocks.get(&label).copied().with_context(|| format!("%{label} is no block here"))
    }

    pub(super) fn function(&self, id: Id) -> Result<&Function> {
        self.functions.get(&id).with_context(|| format!("%{id} is not a function"))
    }

    pub(super) fn call(&mut self, instruction: &Instruction) -> Result<Value> {
        let callee = self.function(instruction.word(0)?)?.value;
        let params = callee.value_type().params();
        ensure!(
            params.len() == instruction.rest(1).len(),
            "the callee takes {} arguments",
            params.len()
        );
        let args = (1..).zip(params).map(|(index, ty)| self.value_of(instruction, index, ty));
        let args = args.collect::<Result<Vec<_>>>()?;
        Ok(self.builder.call(callee, &args))
    }
}
