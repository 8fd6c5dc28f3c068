//! Decides how a vector of work-items makes each access. `cost` prices that one plan, `emit` carries
//! it out and `report` prints it.
//!
//! ```text
//! a[n]              uniform           a[id * 64]        strided, a load for each lane
//! a[id], a[2 * id]  interleaved       a[b[id] & 63]     table, permuted in registers
//! a[min(id, n)]     the same, tested  a[b[id]]          gather
//! ```
//!
//! Needs: uniformity, ranges. Constant time for each access, as searches have a budget.

use std::fmt;

use super::address::Address;
use super::fields::{Fields, Interleaved};
use super::nearby;
use super::tables::Table;
use super::tiles::Tile;
use super::vector::VectorPlan;
use crate::analysis::uniformity::Lanes;
use crate::analysis::{derivation, effects};
use crate::cpu::parameters::Parameter;
use crate::cpu::tuning::build_time::MAX_SLOPE_VISITS;
use crate::library::space;
use crate::llvm::{Opcode, RmwOp, Value};

#[derive(Clone, Copy)]
pub enum Access {
    /// One scalar access for each row, as all its lanes would do the same.
    Uniform,
    /// A loop over the lanes, which have one address but must each use it.
    SameAddress,
    /// The lanes' updates of one address are reduced to one atomic operation.
    CombinedAtomic(Reduction),
    /// A loop over the lanes, for other atomics and for types that make no [`Fields`].
    LaneByLane,
    Vector(VectorAccess),
}

#[derive(Clone, Copy)]
pub struct Reduction {
    /// The end of the name of LLVM's intrinsic.
    pub name: &'static str,
    /// The operand for lanes that are off.
    pub identity: i64,
}

#[derive(Clone, Copy)]
pub struct VectorAccess {
    pub fields: Fields,
    pub addressing: Addressing,
    /// Whether gather and scatter instructions serve any addresses that have no better form.
    pub can_gather: bool,
    /// Whether a plain access and a select take the place of a masked one: see [`can_blend`].
    pub blends: bool,
    /// Whether steps will often miss the planned form, so that the code for them should be fast
    /// rather than short.
    pub has_hot_fallback: bool,
}

#[derive(Clone, Copy)]
pub enum Addressing {
    /// The lanes are proved to lie `stride` bytes apart.
    Strided {
        stride: i64,
        form: Strided,
    },
    /// They probably do, which is tested at run time.
    Speculated {
        stride: i64,
        run: Interleaved,
        masking: Masking,
    },
    /// They are proved to lie in a table that fits a few registers.
    Table(Table),
    /// They probably lie within so many bytes, which is tested at run time.
    Nearby(Table),
    Irregular,
}

#[derive(Clone, Copy)]
pub enum Strided {
    Interleaved(Interleaved, Masking),
    /// A load or a store for each lane.
    Sparse,
    /// A load or a store for each lane, which serves all rows of the step.
    Tiled(Tile),
}

/// How an interleaved access serves a step in which lanes may be off.
#[derive(Clone, Copy, PartialEq)]
pub enum Masking {
    /// Masked instructions cost no more than plain ones.
    Always,
    /// They cost more, so they run only if a lane really is off.
    IfNeeded,
    /// There are none, so such a step treats the addresses as irregular.
    Unavailable,
}

impl Access {
    /// `None` if the instruction touches no memory through an address of its own.
    pub fn plan(instruction: Value, region: &VectorPlan) -> Option<Self> {
        let pointer = effects::address(instruction)?;
        let shape = |value: Value| region.uniformity.shape(value);
        if instruction.is_atomic() {
            let reduction = Reduction::of(instruction).filter(|_| shape(pointer).is_uniform());
            return Some(reduction.map_or(Self::LaneByLane, Self::CombinedAtomic));
        }
        let is_uniform = match instruction.is(Opcode::LLVMStore) {
            true => instruction.operands().all(|operand| shape(operand).is_uniform()),
            false => shape(instruction).lanes.stride().is_some(),
        };
        Some(match Fields::of(region.premises.layout, effects::moved(instruction).ty()) {
            _ if is_uniform => Self::Uniform,
            _ if shape(pointer).lanes.stride() == Some(0) => Self::SameAddress,
            None => Self::LaneByLane,
            Some(fields) => Self::Vector(VectorAccess {
                fields,
                addressing: Addressing::plan(instruction, pointer, fields, region),
                blends: can_blend(instruction, pointer, fields, region),
                has_hot_fallback: often_falls_back(instruction, pointer, region),
                can_gather: fields.count == 1
                    && region.isa.gather.is_some_and(|gather| fields.size >= gather.least_bytes),
            }),
        })
    }

    pub fn addressing(self) -> Option<Addressing> {
        if let Self::Vector(access) = self { Some(access.addressing) } else { None }
    }

    /// Whether memory is reached through an address for each lane.
    pub fn is_scattered(self) -> bool {
        matches!(self, Self::LaneByLane)
            || matches!(
                self.addressing(),
                Some(Addressing::Irregular | Addressing::Strided { form: Strided::Sparse, .. })
            )
    }
}

/// Without mask registers, masked stores are slow or missing, and so are some masked loads. Local and
/// private memory need neither: no other thread touches them, and spare bytes lie at both their ends.
fn can_blend(instruction: Value, pointer: Value, fields: Fields, region: &VectorPlan) -> bool {
    let private = Parameter::Private.param(instruction.block().function());
    let is_own =
        pointer.ty().address_space() == space::LOCAL || derivation(pointer).last() == Some(private);
    let has_masked_load = region.isa.least_masked_bytes.is_some_and(|it| fields.size >= it);
    is_own
        && !region.isa.has_mask_registers
        && (instruction.is(Opcode::LLVMStore) || !has_masked_load)
}

/// A proved stride is missed where lanes are off and masks do not serve, which is usual behind a test
/// in a group's local memory. A guessed one is missed where an index is cut into blocks of a size that
/// only the launch knows, and that may be smaller than a vector.
fn often_falls_back(instruction: Value, pointer: Value, region: &VectorPlan) -> bool {
    use Opcode::*;
    let lanes = |value: Value| region.uniformity.shape(value).lanes;
    if lanes(pointer).stride().is_some() {
        let flow = region.uniformity.flows[region.graph.node_of(instruction.block())];
        return pointer.ty().address_space() == space::LOCAL && !flow.is_convergent;
    }
    let mut guessed = vec![pointer];
    for index in 0..MAX_SLOPE_VISITS as usize {
        let Some(&value) = guessed.get(index) else { break };
        let cuts = matches!(
            value.opcode(),
            Some(LLVMAnd | LLVMXor | LLVMURem | LLVMSRem | LLVMLShr | LLVMAShr)
        );
        if cuts && value.operands().all(|operand| !operand.is_constant()) {
            return true;
        }
        for operand in value.operands().filter(|&it| matches!(lanes(it), Lanes::Likely(_))) {
            if !guessed.contains(&operand) {
                guessed.push(operand);
            }
        }
    }
    false
}

impl Addressing {
    fn plan(instruction: Value, pointer: Value, fields: Fields, region: &VectorPlan) -> Self {
        let (isa, is_store) = (region.isa, instruction.is(Opcode::LLVMStore));
        let lanes = region.uniformity.shape(pointer).lanes;
        let run = lanes.guess().and_then(|stride| fields.interleaved(stride, is_store, isa));
        let masking = |run: Interleaved| {
            // Wider runs need their masks spread, and a store that streams takes no mask.
            let blends = can_blend(instruction, pointer, fields, region);
            let is_cheap = run.factor <= 1
                && (isa.has_mask_registers || !is_store || blends)
                && !crate::cpu::prepare::streaming::is_streaming(instruction);
            let has_masks = isa.least_masked_bytes.is_some_and(|it| fields.size >= it);
            match run.factor == 0 || has_masks || blends {
                true if is_cheap => Masking::Always,
                true => Masking::IfNeeded,
                false => Masking::Unavailable,
            }
        };
        match (lanes.stride(), lanes.guess().zip(run)) {
            (Some(stride), Some((_, run))) => {
                Self::Strided { stride, form: Strided::Interleaved(run, masking(run)) }
            }
            (Some(stride), None) => Self::Strided { stride, form: Strided::Sparse },
            (None, Some((stride, run))) => Self::Speculated { stride, run, masking: masking(run) },
            (None, None) => {
                let can_permute = isa.permute.is_some() && fields.count == 1 && fields.size <= 4;
                let permuted = || {
                    let address = Address::of(pointer, &region.uniformity, region.premises.narrow)?;
                    let nearby =
                        || nearby::window(pointer, fields, region).filter(|_| address.fits_int);
                    let table = Table::of(&address, fields, region);
                    table.map(Self::Table).or_else(|| nearby().map(Self::Nearby))
                };
                (can_permute && !is_store).then(permuted).flatten().unwrap_or(Self::Irregular)
            }
        }
    }
}

impl Reduction {
    fn of(update: Value) -> Option<Self> {
        use RmwOp::*;
        if !update.is(Opcode::LLVMAtomicRMW) || !update.ty().is_int() {
            return None;
        }
        let least = i64::MIN >> (64 - update.ty().bits());
        let (name, identity) = match update.rmw_op() {
            LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => ("add", 0),
            // Only sums give each lane its own result, by a scan.
            _ if update.is_used() => return None,
            LLVMAtomicRMWBinOpAnd => ("and", -1),
            LLVMAtomicRMWBinOpOr => ("or", 0),
            LLVMAtomicRMWBinOpXor => ("xor", 0),
            LLVMAtomicRMWBinOpMax => ("smax", least),
            LLVMAtomicRMWBinOpMin => ("smin", !least),
            LLVMAtomicRMWBinOpUMax => ("umax", 0),
            LLVMAtomicRMWBinOpUMin => ("umin", -1),
            _ => return None,
        };
        Some(Self { name, identity })
    }
}

impl fmt::Display for Access {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let VectorAccess { fields, addressing, can_gather, .. } = match *self {
            Self::Uniform => return out.write_str("uniform"),
            Self::SameAddress => return out.write_str("to one address, lane by lane"),
            Self::CombinedAtomic(_) => return out.write_str("combined into one"),
            Self::LaneByLane => return out.write_str("lane by lane"),
            Self::Vector(access) => access,
        };
        let kind = |run: Interleaved| match run.factor {
            0 => "uniform",
            factor if factor == fields.count => "contiguous",
            _ => "interleaved",
        };
        match addressing {
            Addressing::Strided { form: Strided::Interleaved(run, _), .. } => {
                out.write_str(kind(run))
            }
            Addressing::Strided { form: Strided::Sparse, .. } => out.write_str("strided"),
            Addressing::Strided { form: Strided::Tiled(_), .. } => out.write_str("tiled"),
            Addressing::Speculated { run, .. } => write!(out, "probably {}", kind(run)),
            Addressing::Table(_) => out.write_str("from a table"),
            Addressing::Nearby(_) => out.write_str("probably close together"),
            Addressing::Irregular if can_gather => out.write_str("gathered"),
            Addressing::Irregular => out.write_str("irregular"),
        }
    }
}
