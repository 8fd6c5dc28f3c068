//! Has each access to local and global memory compared with the latest ones at its place.
//!
//! `builtins/check.cl` does that. This decides what each call must record and compare: nothing in a buffer
//! that the kernel only reads, and in local memory only the kinds of access that no barrier keeps apart.
//!
//! ```text
//! s[l] = x;         =>    record a write, and compare it with writes
//! barrier(...);     =>    count the barrier
//! y = s[l + 1];     =>    see that the group has written it
//! ```
//!
//! Needs: the guarded accesses. Nearly linear in the function.

use std::mem::offset_of;

use anyhow::Result;
use ferrule_binary::check::plan::*;
use ferrule_binary::check::{self, Access, Action, CheckHeader, LAST_ACCESS, Shadows};
use ferrule_binary::program::KernelInfo;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bounds::Touch;
use super::intervals;
use super::objects::Provenance;
use super::report::{self, Numbering, declare_for};
use crate::analysis::{effects, predecessor_map, source_of};
use crate::library::{self, primitive};
use crate::llvm::{Block, Builder, IntPredicate, Module, Opcode, RmwOp, Type, Value};
use crate::lower::{Assumptions, inlining};
use crate::spir::FUNCTION_CONVENTION;

const CHECK_ACCESS: &str = "__check_access";

/// With more checks than this, each stays a call. That builds in proportion, and runs one lane at a time.
const MAX_INLINED: usize = 160;

/// Indices of [`Provenance::positions`], and of the `CLK_*_MEM_FENCE` that orders each.
const GLOBAL: usize = 0;
const LOCAL: usize = 1;
const FENCE_FLAGS: [u32; 2] = [2, 1];

/// Memory in which any two accesses may meet.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Class {
    Local,
    /// One argument or variable that overlaps no other.
    Alone(u64),
    Global,
}

/// An access to one of the two memories.
struct Shared<'a> {
    touch: &'a Touch,
    class: Class,
    kind: u32,
    /// Where its rivals are: the class, and in local memory the interval.
    scope: (Class, usize),
}

pub struct Kernel<'a> {
    pub module: &'a Module,
    pub function: Value,
    pub info: &'a KernelInfo,
    pub sub_group_width: u32,
}

impl Kernel<'_> {
    pub fn check(
        &self,
        touches: &[Touch],
        local_arguments: u64,
        assumptions: &mut Assumptions,
    ) -> Result<(Vec<Access>, Shadows)> {
        let orders = self.module.calls_to(primitive::MARK_ORDER);
        // Programs for OpenCL 1 put a fence beside a barrier in place of its flag.
        if primitive::any_called(self.module, &primitive::FENCES) {
            orders.iter().for_each(|order| order.set_operand(0, Value::i32(u32::MAX)));
        }
        let is_of = |sub_group: bool| orders.iter().any(|it| it.operand(1).is_zero() != sub_group);
        let shadows = Shadows {
            local_arguments,
            has_barriers: is_of(false),
            has_sub_group_barriers: is_of(true),
        };
        let shared = self.classify(touches, assumptions);
        let (plans, publishing) = (plans(&shared), self.blocks_before_atomic_writes());

        let mut accesses = Numbering::new();
        let mut calls = Vec::new();
        for (Shared { touch, class, .. }, plan) in shared.iter().zip(plans) {
            let index = accesses.index_of(Access {
                place: report::place(touch.instruction),
                action: touch.action,
                may_be_published: publishing.contains(&touch.instruction.block()),
            });
            calls.extend(
                plan.map(|plan| (touch, *class == Class::Local, index.min(LAST_ACCESS), plan)),
            );
        }
        if !calls.is_empty() {
            let clock = self.start_clock();
            orders.iter().for_each(|&order| self.advance(&clock, order));
            let lanes = if shadows.has_sub_group_barriers { self.sub_group_width } else { 0 };
            for &(touch, is_local, index, plan) in &calls {
                self.emit(&clock, touch, usize::from(is_local), index, plan, lanes);
            }
            self.link(assumptions.offered().quick || calls.len() > MAX_INLINED)?;
        }
        orders.into_iter().for_each(Value::erase);
        Ok((accesses.into_list(), shadows))
    }

    fn classify<'t>(&self, touches: &'t [Touch], assumptions: &mut Assumptions) -> Vec<Shared<'t>> {
        // The numbers of the objects in this memory; `None` for one that is looked up.
        let objects = |touch: &Touch, memory: usize| -> FxHashSet<_> {
            let provenances = touch.marks.iter().map(|&mark| Provenance::of_mark(mark));
            provenances
                .filter(|it| !it.positions[memory].is_zero())
                .map(|it| it.object.as_uint())
                .collect()
        };
        let globals: Vec<_> = touches.iter().map(|touch| objects(touch, GLOBAL)).collect();
        let all: FxHashSet<_> = globals.iter().flatten().collect();
        let mixed: FxHashSet<_> = globals.iter().filter(|it| it.len() > 1).flatten().collect();
        let are_apart = all.len() > 1 && !all.contains(&None) && assumptions.disjoint();

        let intervals = intervals::find(self.function, |it| {
            it.is_call_to(&[primitive::MARK_ORDER])
                && it.operand(1).is_zero()
                && it
                    .operand(0)
                    .as_uint()
                    .is_some_and(|flags| flags as u32 & FENCE_FLAGS[LOCAL] != 0)
        });
        let exchanges = touches.iter().filter(|it| it.instruction.is(Opcode::LLVMAtomicCmpXchg));
        let exchanged: FxHashSet<_> = exchanges.map(|it| without_casts(it.pointer)).collect();
        let mut shared = Vec::new();
        for (touch, objects_in_global) in touches.iter().zip(&globals) {
            let kind = kind_of(touch, exchanged.contains(&without_casts(touch.pointer)));
            if let Some(object) = objects_in_global.iter().next() {
                let alone = object.filter(|_| are_apart && !mixed.contains(object));
                let class = alone.map_or(Class::Global, Class::Alone);
                shared.push(Shared { touch, class, kind, scope: (class, 0) });
            }
            if !objects(touch, LOCAL).is_empty() {
                let scope = (Class::Local, intervals[&touch.instruction]);
                shared.push(Shared { touch, class: Class::Local, kind, scope });
            }
        }
        shared
    }

    /// Those from which an atomic write can be reached.
    fn blocks_before_atomic_writes(&self) -> FxHashSet<Block> {
        let is_atomic_write = |it: Value| {
            effects::address(it).is_some() && it.is_atomic() && !it.is(Opcode::LLVMLoad)
        };
        let mut pending: Vec<_> = self
            .function
            .blocks()
            .filter(|block| block.instructions().any(is_atomic_write))
            .collect();
        let (predecessors, mut found) = (predecessor_map(self.function), FxHashSet::default());
        while let Some(block) = pending.pop() {
            if found.insert(block) {
                pending.extend(predecessors.get(&block).into_iter().flatten());
            }
        }
        found
    }

    fn call(&self, builder: &Builder, name: &str, result: Type, args: &[Value]) -> Value {
        let function = declare_for(self.module, name, result, args);
        function.set_calling_convention(FUNCTION_CONVENTION);
        builder.call(function, args)
    }

    fn header_field(&self, builder: &Builder, offset: usize) -> Value {
        let offset = Value::i64((check::header_offset(self.info) + offset) as i64);
        builder.gep_in_bounds(Type::i8(), self.function.param(0), &[offset])
    }

    fn start_clock(&self) -> Clock {
        let builder = Builder::at_start(self.function.entry());
        let header = self.header_field(&builder, 0);
        let first = self.call(&builder, "__check_first_time", Type::i64(), &[header]);
        let times = [(); 2].map(|()| builder.variable(Type::i64()));
        times.into_iter().for_each(|time| _ = builder.store(first, time));
        Clock { header, times, item: self.call(&builder, "__check_item", Type::i64(), &[]) }
    }

    fn advance(&self, clock: &Clock, order: Value) {
        let builder = Builder::before(order);
        let is_of_sub_group = builder.resize_unsigned(order.operand(1), Type::i32());
        for (time, flag) in clock.times.into_iter().zip(FENCE_FLAGS) {
            let now = builder.load(Type::i64(), time);
            let args = [clock.header, now, is_of_sub_group];
            let next = self.call(&builder, "__check_next_time", Type::i64(), &args);
            let fence = builder.and(order.operand(0), Value::i32(flag));
            let is_fenced = builder.icmp(IntPredicate::LLVMIntNE, fence, Value::i32(0));
            builder.store(builder.select(is_fenced, next, now), time);
        }
    }

    fn emit(
        &self,
        clock: &Clock,
        touch: &Touch,
        memory: usize,
        index: u32,
        plan: Plan,
        lanes: u32,
    ) {
        let builder = Builder::before(touch.instruction);
        let shadow =
            [offset_of!(CheckHeader, of_global), offset_of!(CheckHeader, of_local)][memory];
        let own = builder.or(builder.load(Type::i64(), clock.times[memory]), clock.item);
        let Provenance { offset, object, positions, .. } = touch.provenance;
        let mut args = vec![
            clock.header,
            self.header_field(&builder, shadow),
            builder.or(own, Value::i64(index.into())),
            builder.resize_unsigned(object, Type::i32()),
            positions[memory],
            offset,
            touch.bytes,
        ];
        args.extend([plan.granule, plan.kind, plan.rivals, plan.flags, lanes].map(Value::i32));
        self.call(&builder, CHECK_ACCESS, Type::void(), &args);
    }

    fn link(&self, stays_a_call: bool) -> Result<()> {
        library::link(self.module)?;
        if let Some(check) = self.module.function(CHECK_ACCESS).filter(|_| stays_a_call) {
            check.add_attribute("noinline");
        }
        self.module.function(check::CONFLICT_FUNCTION).into_iter().for_each(report::mark_as_report);
        inlining::internalise(self.module, self.function);
        Ok(())
    }
}

/// The parts of a work-item's stamps.
struct Clock {
    header: Value,
    /// A variable for each memory.
    times: [Value; 2],
    item: Value,
}

/// The constant arguments of `__check_access`.
#[derive(Clone, Copy)]
struct Plan {
    granule: u32,
    kind: u32,
    rivals: u32,
    flags: u32,
}

fn without_casts(pointer: Value) -> Value {
    let uncast = |it: &Value| source_of(*it).filter(|_| it.is(Opcode::LLVMAddrSpaceCast));
    std::iter::successors(Some(pointer), uncast).last().unwrap_or(pointer)
}

/// OpenCL 1 has no atomic load. So a volatile one counts as such, and so does a loop's first look at what
/// it then compares and exchanges.
fn kind_of(touch: &Touch, is_exchanged: bool) -> u32 {
    let access = touch.instruction;
    let is_atomic = effects::address(access).is_some() && access.is_atomic();
    match touch.action {
        Action::Reads
            if access.is(Opcode::LLVMLoad)
                && (is_atomic || is_exchanged || access.is_volatile()) =>
        {
            ATOMIC_READ
        }
        Action::Reads => READ,
        _ if is_atomic => ATOMIC_WRITE,
        _ => WRITE,
    }
}

fn rivals_of(kind: u32) -> u32 {
    match kind {
        WRITE => WRITE | READ | ATOMIC_WRITE | ATOMIC_READ,
        READ => WRITE | ATOMIC_WRITE,
        ATOMIC_WRITE => WRITE | READ,
        _ => WRITE,
    }
}

/// Whether the old value of its place makes no difference.
fn overwrites(touch: &Touch) -> bool {
    let access = touch.instruction;
    touch.action == Action::Writes
        || access.is(Opcode::LLVMAtomicRMW)
            && access.rmw_op() == RmwOp::LLVMAtomicRMWBinOpXchg
            && !access.is_used()
}

/// `None` for an access that needs no check.
fn plans(all: &[Shared]) -> Vec<Option<Plan>> {
    let (mut granules, mut kinds) = (FxHashMap::default(), FxHashMap::<_, u32>::default());
    for &Shared { touch, class, kind, scope } in all {
        *granules.entry(class).or_insert(8) |= touch.align | touch.bytes.as_uint().unwrap_or(1);
        *kinds.entry(scope).or_default() |= kind;
    }
    let is_observed =
        |it: &Shared| it.kind & (ATOMIC_READ | ATOMIC_WRITE) != 0 && it.touch.instruction.is_used();
    let has_plain_writes = all.iter().any(|it| it.kind == WRITE);
    let observed: FxHashSet<_> =
        all.iter().filter(|it| has_plain_writes && is_observed(it)).map(|it| it.scope).collect();
    let atomics_initialise = all
        .iter()
        .any(|it| it.class == Class::Local && it.kind == ATOMIC_WRITE && overwrites(it.touch));

    let plan = |it: &Shared| {
        let (is_local, present) = (it.class == Class::Local, kinds[&it.scope]);
        let rivals = rivals_of(it.kind) & present;
        let synchronises = observed.contains(&it.scope) && present & ATOMIC_WRITE != 0;
        let is_recorded = rivals != 0
            || it.kind == ATOMIC_WRITE && (synchronises || is_local && atomics_initialise);
        let needs = match is_local && !overwrites(it.touch) {
            // A struct may be copied with its padding, or with fields that nobody uses.
            true if effects::is_bulk_access(it.touch.instruction) => NEEDS_SOME,
            true => NEEDS_ALL,
            false => 0,
        };
        let acquires = if synchronises && is_observed(it) { ACQUIRES } else { 0 };
        let of_memory = match is_local {
            true if atomics_initialise => IS_LOCAL | ATOMICS_INITIALISE,
            true => IS_LOCAL,
            false => 0,
        };
        (is_recorded || needs | acquires != 0).then(|| Plan {
            granule: 1 << granules[&it.class].trailing_zeros(),
            kind: if is_recorded { it.kind } else { 0 },
            rivals,
            flags: of_memory | needs | acquires,
        })
    };
    all.iter().map(plan).collect()
}
