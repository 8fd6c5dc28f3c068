//! Emits instructions that touch no memory.

use super::{Wide, Widener};
use crate::analysis::effects;
use crate::cpu::{components, coroutines};
use crate::library::primitive;
use crate::llvm::{IntPredicate, Opcode, Type, Value};

pub fn is_division(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem))
}

impl Widener<'_> {
    pub(super) fn emit_instruction(&self, instruction: Value) -> Wide {
        if let Some(pointer) = effects::address(instruction) {
            return self.emit_access(instruction, pointer);
        }
        if instruction.is(Opcode::LLVMFence) {
            return Wide::uniform(self.builder.copy(instruction, |operand| operand));
        }
        match instruction.callee().map(Value::name).as_deref() {
            Some(primitive::BALLOT) => return self.ballot(instruction, 0),
            Some(primitive::BALLOT_HIGH) => return self.ballot(instruction, 32),
            Some(primitive::SHUFFLE) => return self.shuffle(instruction),
            Some(
                primitive::FENCE_DEVICE
                | primitive::FENCE_SYSTEM
                | primitive::FENCE_GROUP
                | primitive::SUB_GROUP_BARRIER
                | coroutines::PAUSE,
            ) => {
                return Wide::uniform(self.builder.copy(instruction, |callee| callee));
            }
            _ => {}
        }
        let shape = self.plan.uniformity.shape(instruction);
        match shape.lanes.stride().filter(|_| !effects::is_per_item(instruction)) {
            Some(stride) => Wide::strided(
                self.each_row(instruction).map(|row| self.on_scalars(instruction, row)),
                stride,
            ),
            None => Wide::Vectors(
                self.on_vectors(instruction).unwrap_or_else(|| self.lane_by_lane(instruction)),
            ),
        }
    }

    /// The rows in which a value needs a scalar of its own.
    pub(super) fn each_row(&self, value: Value) -> std::ops::Range<usize> {
        0..if self.plan.uniformity.shape(value).per_row { self.step.rows as usize } else { 1 }
    }

    fn on_scalars(&self, instruction: Value, row: usize) -> Value {
        use Opcode::*;
        let builder = self.builder;
        let operand = |index| self.scalar(instruction.operand(index), row);
        let is_strided = instruction.operands().any(|operand| self.stride(operand) != Some(0));
        let opcode = instruction.opcode().expect("an instruction");
        // All lanes are derived from the first, so it must never be poison. Flags such as `nuw` may be
        // broken in a lane that is off, and also in one that is on but does not use the result.
        match opcode {
            LLVMZExt if is_strided => builder.cast(LLVMSExt, operand(0), instruction.ty()),
            _ if is_division(instruction) && self.each_row(instruction).len() > 1 => builder
                .binary(
                    opcode,
                    operand(0),
                    self.if_row_is_on(row, operand(1), || instruction.ty().const_int(1)),
                ),
            LLVMOr if is_strided => builder.add(operand(0), operand(1)),
            LLVMGetElementPtr if is_strided => {
                let indices: Vec<_> = (1..instruction.operand_count()).map(operand).collect();
                builder.gep(instruction.gep_source_type(), operand(0), &indices)
            }
            _ if is_strided && instruction.is_binary() => {
                builder.binary(opcode, operand(0), operand(1))
            }
            _ if is_strided && instruction.is_cast() => {
                builder.cast(opcode, operand(0), instruction.ty())
            }
            _ => builder.copy(instruction, |operand| self.scalar(operand, row)),
        }
    }

    /// `None` if the instruction has no vector form.
    fn on_vectors(&self, instruction: Value) -> Option<Vec<Value>> {
        use Opcode::*;
        let (builder, ty, parts) = (self.builder, instruction.ty(), self.step.parts());
        let operand = |index| self.vectors(instruction.operand(index));
        let unary = |apply: &dyn Fn(Value) -> Value| operand(0).into_iter().map(apply).collect();
        let binary = |apply: &dyn Fn(Value, Value) -> Value| {
            operand(0).into_iter().zip(operand(1)).map(|(a, b)| apply(a, b)).collect()
        };
        let opcode = instruction.opcode()?;
        Some(match opcode {
            _ if is_division(instruction) => {
                let pairs = operand(0).into_iter().zip(operand(1)).enumerate();
                pairs.map(|(index, (a, b))| self.divide(opcode, a, b, index % parts)).collect()
            }
            _ if instruction.is_binary() => binary(&|a, b| builder.binary(opcode, a, b)),
            LLVMBitCast if instruction.operand(0).ty().lanes() != ty.lanes() => {
                let from = operand(0);
                self.by_component(|part| {
                    self.regroup(&self.components_of(&from, part), ty.scalar())
                })
            }
            LLVMZExt if instruction.is_non_negative() => {
                unary(&|a| builder.cast(LLVMSExt, a, self.wide_type(ty.scalar())))
            }
            LLVMUIToFP
                if instruction.is_non_negative()
                    && instruction.operand(0).ty().scalar().bits() >= 32 =>
            {
                unary(&|a| builder.cast(LLVMSIToFP, a, self.wide_type(ty.scalar())))
            }
            _ if instruction.is_cast() => {
                unary(&|a| builder.cast(opcode, a, self.wide_type(ty.scalar())))
            }
            LLVMFNeg => unary(&|a| builder.fneg(a)),
            LLVMFreeze => unary(&|a| builder.freeze(a)),
            LLVMICmp => binary(&|a, b| builder.icmp(instruction.int_predicate(), a, b)),
            LLVMFCmp => binary(&|a, b| builder.fcmp(instruction.float_predicate(), a, b)),
            LLVMSelect => {
                let condition = instruction.operand(0);
                let is_scalar = self.is_uniform(condition) && !condition.ty().is_vector();
                let conditions =
                    if is_scalar { vec![self.scalar(condition, 0)] } else { operand(0) };
                let arms = operand(1).into_iter().zip(operand(2));
                conditions
                    .into_iter()
                    .cycle()
                    .zip(arms)
                    .map(|(test, (yes, no))| builder.select(test, yes, no))
                    .collect()
            }
            LLVMGetElementPtr if ty.is_ptr() => {
                let (constant, terms) = instruction.gep_terms(self.plan.premises.layout);
                let offsets = self.sum_terms(&terms, constant, self.wide_type(Type::i64()));
                operand(0)
                    .into_iter()
                    .zip(offsets)
                    .map(|(base, offset)| builder.offset(base, offset))
                    .collect()
            }
            LLVMExtractElement => {
                let (whole, index) = (operand(0), instruction.operand(1));
                let mut components = whole.chunks(parts).zip(0..);
                match index.as_uint() {
                    Some(index) => components
                        .nth(index as usize)
                        .map_or(&whole[..parts], |component| component.0)
                        .to_vec(),
                    None => components.fold(whole[..parts].to_vec(), |rest, (component, at)| {
                        self.pick(index, at, component, &rest)
                    }),
                }
            }
            LLVMInsertElement => {
                let (whole, new, index) = (operand(0), operand(1), instruction.operand(2));
                whole
                    .chunks(parts)
                    .zip(0..)
                    .flat_map(|(old, at)| self.pick(index, at, &new, old))
                    .collect()
            }
            LLVMShuffleVector => {
                let both = [operand(0), operand(1)].concat();
                let component =
                    |index: Option<u32>| &both[index.unwrap_or(0) as usize * parts..][..parts];
                instruction.shuffle_mask().into_iter().flat_map(component).copied().collect()
            }
            LLVMExtractValue => {
                let first =
                    components::position(instruction.operand(0).ty(), &instruction.indices());
                operand(0)[first * parts..][..components::types(ty).len() * parts].to_vec()
            }
            LLVMInsertValue => {
                let (mut whole, new) = (operand(0), operand(1));
                whole[components::position(ty, &instruction.indices()) * parts..][..new.len()]
                    .copy_from_slice(&new);
                whole
            }
            LLVMCall => return self.call_on_vectors(instruction),
            _ => return None,
        })
    }

    /// `chosen` in the lanes where `index` is `at`, and `other` elsewhere.
    fn pick(&self, index: Value, at: i64, chosen: &[Value], other: &[Value]) -> Vec<Value> {
        if let Some(index) = index.as_int() {
            return if index == at { chosen } else { other }.to_vec();
        }
        let is_at = |index: Value| {
            self.builder.icmp(IntPredicate::LLVMIntEQ, index, index.ty().const_int(at))
        };
        let tests = self.vectors(index).into_iter().map(is_at);
        tests
            .zip(chosen.iter().zip(other))
            .map(|(test, (&a, &b))| self.builder.select(test, a, b))
            .collect()
    }

    /// `constant` plus each index times its scale, for each part.
    pub(super) fn sum_terms(&self, terms: &[(Value, i64)], constant: i64, ty: Type) -> Vec<Value> {
        let builder = self.builder;
        let mut sums = vec![ty.const_int(constant); self.step.parts()];
        for &(index, scale) in terms {
            for (sum, index) in sums.iter_mut().zip(self.vectors(index)) {
                let index = builder.resize_signed(index, ty);
                let term = if scale == 1 { index } else { builder.mul(index, ty.const_int(scale)) };
                *sum = if sum.is_zero() { term } else { builder.add(*sum, term) };
            }
        }
        sums
    }

    /// The same bits in each lane, as components of another size.
    pub(super) fn regroup(&self, from: &[Value], to: Type) -> Vec<Value> {
        let builder = self.builder;
        let (from_bits, to_bits) = (from[0].ty().scalar().bits(), to.bits());
        let ints = |bits| self.wide_type(Type::int(bits));
        let as_int = |component: &Value| builder.bitcast(*component, ints(from_bits));
        let merge = |pieces: &[Value], bits: u32| {
            let placed = pieces.iter().map(as_int).zip(0..).map(|(piece, at)| {
                builder.shl(
                    builder.resize_unsigned(piece, ints(bits)),
                    ints(bits).const_int(at * i64::from(from_bits)),
                )
            });
            placed.reduce(|a, b| builder.or(a, b)).expect("a value has components")
        };
        // The smallest run of components that ends where a new component does.
        let run = (1..=from.len())
            .find(|&count| (count as u32 * from_bits).is_multiple_of(to_bits))
            .unwrap_or(from.len());
        let bits = run as u32 * from_bits;
        let cut = |whole: Value| {
            (0..bits / to_bits).map(move |at| {
                let piece = builder.lshr(whole, whole.ty().const_int((at * to_bits).into()));
                builder.bitcast(builder.resize_unsigned(piece, ints(to_bits)), self.wide_type(to))
            })
        };
        from.chunks(run).map(|pieces| merge(pieces, bits)).flat_map(cut).collect()
    }

    /// Few processors divide vectors of integers, but floats hold quotients of up to 32 bits exactly.
    fn divide(&self, opcode: Opcode, dividend: Value, divisor: Value, part: usize) -> Value {
        use Opcode::*;
        let (builder, ty) = (self.builder, dividend.ty());
        if divisor.is_constant() {
            return builder.binary(opcode, dividend, divisor);
        }
        if ty.scalar().bits() > 32 {
            let safe = self
                .mask
                .part(part)
                .map_or(divisor, |on| builder.select(on, divisor, ty.const_int(1)));
            return builder.binary(opcode, dividend, safe);
        }
        let is_signed = matches!(opcode, LLVMSDiv | LLVMSRem);
        let (to_float, to_int) =
            if is_signed { (LLVMSIToFP, LLVMFPToSI) } else { (LLVMUIToFP, LLVMFPToUI) };
        let float =
            self.wide_type(if ty.scalar().bits() <= 16 { Type::f32() } else { Type::f64() });
        let [a, b] = [dividend, divisor].map(|value| builder.cast(to_float, value, float));
        let quotient = builder.cast(to_int, builder.fdiv(a, b), ty);
        if matches!(opcode, LLVMSDiv | LLVMUDiv) {
            quotient
        } else {
            builder.sub(dividend, builder.mul(quotient, divisor))
        }
    }

    fn call_on_vectors(&self, call: Value) -> Option<Vec<Value>> {
        let builder = self.builder;
        if call.callee()?.name() == primitive::ESTIMATE_RSQRT {
            let apply = |input| (self.plan.isa.estimate_rsqrt)(self.plan.isa, builder, input);
            return Some(self.vectors(call.operand(0)).into_iter().map(apply).collect());
        }
        let name = call.intrinsic()?;
        let count = effects::lanewise_operands(&name)?;
        let vectors: Vec<_> = call.args().take(count).map(|arg| self.vectors(arg)).collect();
        let input = vectors[0][0].ty();
        let overloads = match name.as_str() {
            "fptosi.sat" | "fptoui.sat" | "scmp" | "ucmp" => {
                vec![self.wide_type(call.ty().scalar()), input]
            }
            _ => vec![input],
        };
        let results = (0..vectors[0].len()).map(|index| {
            let args: Vec<_> =
                vectors.iter().map(|arg| arg[index]).chain(call.args().skip(count)).collect();
            builder.intrinsic(&name, &overloads, &args)
        });
        let results: Vec<_> = results.collect();
        if !call.ty().is_struct() {
            return Some(results);
        }
        Some(
            (0..2)
                .flat_map(|field| {
                    results.iter().map(move |&pair| builder.extract_value(pair, field))
                })
                .collect(),
        )
    }

    /// In a kernel with sub-groups, each row of a step is one part and one sub-group.
    fn ballot(&self, call: Value, first_lane: i64) -> Wide {
        let (builder, mask) = (self.builder, self.restrict(self.vectors(call.operand(0))));
        let votes = |part| {
            let bits = self.bits(builder.freeze(self.flags(&mask, part)));
            builder.lshr(bits, bits.ty().const_int(first_lane))
        };
        Wide::strided(
            self.step.each_part().map(|part| builder.resize_unsigned(votes(part), call.ty())),
            0,
        )
    }

    fn shuffle(&self, call: Value) -> Wide {
        let (builder, value, lane) = (self.builder, call.operand(0), call.operand(1));
        if self.stride(value) == Some(0) {
            return Wide::strided(self.step.each_part().map(|row| self.scalar(value, row)), 0);
        }
        let wrap = |lane: Value| {
            let lane = if lane.is_constant() { lane } else { builder.freeze(lane) };
            builder.and(lane, lane.ty().const_int(i64::from(self.step.width) - 1))
        };
        let sources = self.vectors(value).into_iter().map(|source| builder.freeze(source));
        if self.stride(lane) == Some(0) {
            let rows = sources
                .enumerate()
                .map(|(row, source)| builder.extract_element(source, wrap(self.scalar(lane, row))));
            return Wide::strided(rows, 0);
        }
        let permute = |(source, lanes): (Value, Value)| {
            let mut lanes = components::split(builder, wrap(lanes)).into_iter();
            let mut next =
                |_| builder.extract_element(source, lanes.next().expect("an index for each lane"));
            components::join(builder, source.ty(), &mut next)
        };
        Wide::Vectors(sources.zip(self.vectors(lane)).map(permute).collect())
    }
}
