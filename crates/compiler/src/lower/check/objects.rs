//! Marks the pointer to each object with its [`Provenance`], and finds the pointers derived from those.
//!
//! A *mark* is a call that gives back its first argument. LLVM cannot see through it, so it neither folds a
//! load from a constant table nor splits a private array while that still has unchecked accesses:
//!
//! ```text
//! weights[j]    =>    object(weights, offset 0, size 16, number 3, no positions)[j]
//! ```
//!
//! A pointer without a mark is the library's own, and is trusted.
//!
//! Needs: the program before inlining, but for private variables. Cost: each mark visits its pointers.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::check::{self, Bounds, CheckHeader, POSITION_ALIGN};
use ferrule_binary::program::{ArgKind, Globals, KernelInfo};
use rustc_hash::{FxHashMap, FxHashSet};

use super::report::declare_for;
use crate::analysis::source_of;
use crate::library::{primitive, space};
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::lower::read_block;

const MARK: &str = "__ferrule_object.";

/// Where a pointer lies. All parts have 64 bits.
#[derive(Clone, Copy)]
pub struct Provenance {
    pub offset: Value,
    pub size: Value,
    /// The object's number in reports.
    pub object: Value,
    /// The position of the object's start in global and in local shadow memory.
    pub positions: [Value; 2],
}

impl Provenance {
    /// Every offset lies within it.
    pub fn trusted() -> Self {
        let Bounds { offset, size } = Bounds::UNKNOWN;
        Self::from_parts([offset, size, 0, 0, 0].map(|part| Value::i64(part as i64)))
    }

    pub fn of_mark(mark: Value) -> Self {
        Self::from_parts([1, 2, 3, 4, 5].map(|index| mark.operand(index)))
    }

    pub fn from_parts([offset, size, object, global, local]: [Value; 5]) -> Self {
        Self { offset, size, object, positions: [global, local] }
    }

    pub fn parts(self) -> [Value; 5] {
        [self.offset, self.size, self.object, self.positions[0], self.positions[1]]
    }

    pub fn select(builder: &Builder, condition: Value, yes: Self, no: Self) -> Self {
        let (yes, no) = (yes.parts(), no.parts());
        Self::from_parts(std::array::from_fn(|part| match yes[part] == no[part] {
            true => yes[part],
            false => builder.select(condition, yes[part], no[part]),
        }))
    }

    /// The start of an object that no other work-item can write.
    pub fn whole(size: u64, object: usize) -> Self {
        Self::from_parts([0, size, object as u64, 0, 0].map(|part| Value::i64(part as i64)))
    }
}

pub fn mark(module: &Module, builder: &Builder, pointer: Value, provenance: Provenance) -> Value {
    let args = [&[pointer][..], &provenance.parts()].concat();
    let name = format!("{MARK}{}", pointer.ty().address_space());
    let function = declare_for(module, &name, pointer.ty(), &args);
    ["memory", "nounwind", "willreturn"].into_iter().for_each(|it| function.add_attribute(it));
    builder.call(function, &args)
}

/// Has `users` take the marked pointer.
pub fn redirect(users: Vec<Value>, pointer: Value, marked: Value) {
    let is_lifetime = |user: &Value| user.intrinsic().is_some_and(|it| it.starts_with("lifetime"));
    for user in users.into_iter().filter(|user| !is_lifetime(user)) {
        for index in (0..user.operand_count()).filter(|&index| user.operand(index) == pointer) {
            user.set_operand(index, marked);
        }
    }
}

pub fn unmark(mark: Value) {
    mark.replace(mark.operand(0));
}

pub fn is_mark(value: Value) -> bool {
    value.callee().is_some_and(|callee| callee.name().starts_with(MARK))
}

pub fn marks_in(function: Value) -> Vec<Value> {
    function.instructions().into_iter().filter(|&it| is_mark(it)).collect()
}

pub fn is_private(mark: Value) -> bool {
    mark.operand(0).is(Opcode::LLVMAlloca)
}

/// A pointer, and all that offsets, casts, selects and phis make of it.
pub fn derived(start: Value) -> Vec<Value> {
    let (mut pointers, mut seen, mut done) = (vec![start], FxHashSet::from_iter([start]), 0);
    while let Some(&pointer) = pointers.get(done) {
        let is_derived = |user: &Value| {
            source_of(*user) == Some(pointer)
                || user.is(Opcode::LLVMPHI)
                || user.is(Opcode::LLVMSelect)
        };
        let users = pointer.users().into_iter().filter(|user| user.ty().is_ptr());
        pointers.extend(users.filter(is_derived).filter(|&user| seen.insert(user)));
        done += 1;
    }
    pointers
}

/// Whether a pointer into the object may be kept in memory, an integer or an aggregate.
pub fn escapes(mark: Value) -> bool {
    use Opcode::*;
    derived(mark).into_iter().any(|pointer| {
        pointer.users().into_iter().any(|user| match user.opcode() {
            Some(LLVMStore) => user.operand(0) == pointer,
            Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => {
                user.operands().skip(1).any(|it| it == pointer)
            }
            Some(LLVMPtrToInt | LLVMInsertValue | LLVMInsertElement) => true,
            _ => false,
        })
    })
}

/// For each pointer, the marks among some that it may be derived from.
pub struct Reach(FxHashMap<Value, Vec<Value>>);

impl Reach {
    pub fn new(marks: &[Value]) -> Self {
        let mut sources: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for &mark in marks {
            derived(mark)
                .into_iter()
                .for_each(|pointer| sources.entry(pointer).or_default().push(mark));
        }
        Self(sources)
    }

    pub fn marks(&self, pointer: Value) -> &[Value] {
        self.0.get(&pointer).map_or(&[], Vec::as_slice)
    }
}

pub struct Marks {
    /// By the objects' numbers.
    pub names: Vec<String>,
    /// The position of the memory that all `local` arguments share.
    pub local_arguments: u64,
    races: bool,
}

impl Marks {
    /// Marks all but private variables.
    pub fn new(
        module: &Module,
        entry: Value,
        info: &KernelInfo,
        globals: &Globals,
        races: bool,
    ) -> Self {
        let arguments = (0..).zip(&info.args).map(|(index, arg)| match &*arg.name {
            "" => format!("argument {index}"),
            name => format!("argument {index} '{name}'"),
        });
        let names =
            arguments.chain(globals.variables.iter().map(|it| describe(&it.name))).collect();
        let mut marks = Self { names, local_arguments: POSITION_ALIGN, races };
        marks.mark_variables(module);
        marks.mark_program_variables(module, info, globals);
        marks.mark_arguments(module, entry, info);
        marks
    }

    /// Those in local and in constant memory.
    fn mark_variables(&mut self, module: &Module) {
        let mut provenances = FxHashMap::default();
        for variable in module.variables().filter(|it| !it.is_declaration()) {
            let size = module.layout().size(variable.value_type());
            let mut provenance = Provenance::whole(size, self.names.len());
            self.names.push(describe(&variable.name()));
            if self.races && variable.ty().address_space() == space::LOCAL {
                provenance.positions[1] = Value::i64(self.local_arguments as i64);
                self.local_arguments += size.next_multiple_of(POSITION_ALIGN);
            }
            provenances.insert(variable, provenance);
        }
        for function in module.functions().filter(|it| !it.is_declaration()) {
            function.relocate_variables(&mut |builder, variable| {
                Some(mark(module, builder, variable, *provenances.get(&variable)?))
            });
        }
    }

    /// The front end has made each a constant offset from the address in the launch block.
    fn mark_program_variables(&self, module: &Module, info: &KernelInfo, globals: &Globals) {
        let at_offset = |pointer: &Value, offset: usize| {
            pointer.constant_offset(module.layout()) == Some(offset as i64)
        };
        for block in module.calls_to(primitive::LAUNCH) {
            let fields = block
                .users()
                .into_iter()
                .filter(|it| at_offset(it, offset_of!(LaunchHeader, globals)));
            for pointer in fields.flat_map(Value::users).flat_map(Value::users) {
                let index = globals
                    .variables
                    .binary_search_by_key(&pointer.constant_offset(module.layout()), |variable| {
                        Some(variable.offset as i64)
                    });
                let (Ok(index), Some(next)) = (index, pointer.next()) else { continue };
                let (variable, builder) = (&globals.variables[index], Builder::before(next));
                let mut provenance = Provenance::whole(variable.size, info.args.len() + index);
                if self.races {
                    let field = check::header_offset(info) + offset_of!(CheckHeader, variables);
                    let start = position(&builder, block, field);
                    provenance.positions[0] =
                        builder.add(start, Value::i64(variable.offset as i64));
                }
                redirect(pointer.users(), pointer, mark(module, &builder, pointer, provenance));
            }
        }
    }

    fn mark_arguments(&self, module: &Module, entry: Value, info: &KernelInfo) {
        let is_body = |call: &Value| call.callee().is_some_and(|it| !it.is_declaration());
        let call =
            entry.instructions().into_iter().find(is_body).expect("the entry calls the kernel");
        let (builder, block) = (Builder::before(call), entry.param(0));
        for (index, arg) in info.args.iter().enumerate() {
            let mut provenance = Provenance::whole(0, index);
            match arg.kind {
                ArgKind::Global if self.races => {
                    provenance.positions[0] =
                        position(&builder, block, check::position_offset(info, index));
                }
                ArgKind::Local if self.races => {
                    let offset = read_block(&builder, block, arg.offset, Type::i32());
                    let offset = builder.resize_unsigned(offset, Type::i64());
                    provenance.positions[1] =
                        builder.add(offset, Value::i64(self.local_arguments as i64));
                }
                ArgKind::Global | ArgKind::Constant | ArgKind::Local => {}
                _ => continue,
            }
            let field = |offset| {
                read_block(
                    &builder,
                    block,
                    (check::bounds_offset(info, index) + offset) as u32,
                    Type::i64(),
                )
            };
            provenance.size = field(offset_of!(Bounds, size));
            if arg.kind != ArgKind::Local {
                provenance.offset = field(offset_of!(Bounds, offset));
            }
            let pointer = call.operand(index as u32);
            call.set_operand(index as u32, mark(module, &builder, pointer, provenance));
        }
    }

    /// The kernel is inlined by now.
    pub fn mark_private(&mut self, module: &Module, function: Value) {
        let object = self.names.len();
        self.names.push("a private variable".into());
        for variable in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAlloca)) {
            let Some((count, next)) = variable.operand(0).as_uint().zip(variable.next()) else {
                continue;
            };
            let size = count * module.layout().size(variable.allocated_type());
            let users = variable.users();
            let marked =
                mark(module, &Builder::before(next), variable, Provenance::whole(size, object));
            redirect(users, variable, marked);
        }
    }
}

/// Reads a position from the launch block, and shows its alignment.
fn position(builder: &Builder, block: Value, offset: usize) -> Value {
    let position = read_block(builder, block, offset as u32, Type::i64());
    builder.and(position, Value::i64(-(POSITION_ALIGN as i64)))
}

/// Clang puts a function's name before those of its variables, and may put a number after them.
fn describe(name: &str) -> String {
    let mut parts = name.rsplit('.').filter(|part| part.parse::<u32>().is_err());
    match parts.next() {
        Some("str") => "a string".into(),
        Some("") | None => "a variable".into(),
        Some(name) => format!("variable '{name}'"),
    }
}
