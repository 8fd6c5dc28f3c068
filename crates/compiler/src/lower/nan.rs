//! Gives every NaN that arithmetic produces the same bits: the positive quiet NaN with no payload.
//!
//! Which NaN an instruction returns depends on the order of its operands and on what was folded, and so
//! would differ between variants. A NaN that is only copied keeps its bits.
//!
//! [`mark`] puts a marker on each result before anything is folded. [`sink`] moves the markers to
//! where bits can be seen, so that a sum in a loop pays once after it, and [`expand`] makes each
//! `isnan(x) ? NAN : x`. All three are linear in the function.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{base_of, derivation, effects};
use crate::library::space;
use crate::llvm::{Builder, FloatPredicate, Opcode, Value};

/// The optimiser takes this for a free computation, and does not look through it.
const MARKER: &str = "arithmetic.fence";

/// The attribute of the library's math functions, and metadata on their operations on bits.
const ARITHMETIC: &str = "arithmetic";

fn is_marker(value: Value) -> bool {
    value.intrinsic().as_deref() == Some(MARKER)
}

fn add_marker(builder: &Builder, value: Value) -> Value {
    builder.intrinsic(MARKER, &[value.ty()], &[value])
}

fn is_real(value: Value) -> bool {
    value.ty().scalar().is_float()
}

fn changes_sign(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMFNeg)
        || matches!(instruction.intrinsic().as_deref(), Some("fabs" | "copysign"))
}

/// Whether an instruction treats all NaNs alike.
fn is_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem | LLVMFCmp) => true,
        Some(LLVMFPExt | LLVMFPTrunc | LLVMFPToSI | LLVMFPToUI) => true,
        Some(LLVMBitCast | LLVMFNeg | LLVMCall) if instruction.metadata(ARITHMETIC).is_some() => {
            true
        }
        Some(LLVMCall) => {
            !changes_sign(instruction) && instruction.callee().is_some_and(Value::is_declaration)
        }
        _ => false,
    }
}

/// Whether an instruction passes the bits of its operands on.
fn is_copy(instruction: Value) -> bool {
    use Opcode::*;
    let moves_lanes = [LLVMExtractElement, LLVMInsertElement, LLVMShuffleVector];
    instruction.opcode().is_some_and(|opcode| {
        matches!(opcode, LLVMPHI | LLVMSelect | LLVMFreeze) || moves_lanes.contains(&opcode)
    }) || changes_sign(instruction)
}

pub fn mark(function: Value) {
    if function.string_attribute(ARITHMETIC).is_some() {
        let works_on_bits = |it: &Value| it.is(Opcode::LLVMBitCast) || changes_sign(*it);
        for instruction in function.instructions().into_iter().filter(works_on_bits) {
            instruction.set_metadata(ARITHMETIC, Some(Value::node(&[])));
        }
    }
    for result in function.instructions().into_iter().filter(|&it| is_real(it) && is_arithmetic(it))
    {
        let mut marked = None;
        for user in result.users() {
            if is_arithmetic(user) {
                continue;
            }
            let after = result.next().expect("a block ends in a terminator");
            let marker = *marked.get_or_insert_with(|| add_marker(&Builder::before(after), result));
            for (index, _) in (0..).zip(user.operands()).filter(|&(_, it)| it == result) {
                user.set_operand(index, marker);
            }
        }
    }
}

pub fn sink(function: Value) {
    place_markers(function, add_marker);
}

pub fn expand(function: Value) {
    place_markers(function, canonicalise);
}

pub fn canonicalise(builder: &Builder, x: Value) -> Value {
    let is_nan = builder.fcmp(FloatPredicate::LLVMRealUNO, x, x);
    builder.select(is_nan, x.ty().const_float(f64::NAN), x)
}

/// The `x` of a value that [`canonicalise`] has made. LLVM may since have compared it with zero.
pub fn before_canonicalising(value: Value) -> Option<Value> {
    let [test, nan, x] =
        value.is(Opcode::LLVMSelect).then(|| [0, 1, 2].map(|i| value.operand(i)))?;
    let tests_x = test.is(Opcode::LLVMFCmp)
        && test.float_predicate() == FloatPredicate::LLVMRealUNO
        && test.operand(0) == x
        && (test.operand(1) == x || test.operand(1).is_zero());
    (tests_x && nan == x.ty().const_float(f64::NAN)).then_some(x)
}

/// The code generator folds `x < 0 ? NAN : sqrt(x)` into the bare root, so this hides the root from it.
/// It comes after all other passes.
pub fn protect(function: Value) {
    for choice in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMSelect)) {
        for arm in [1, 2] {
            if choice.operand(arm).intrinsic().as_deref() == Some("sqrt") {
                choice.set_operand(arm, add_marker(&Builder::before(choice), choice.operand(arm)));
            }
        }
    }
}

/// A float operand of an instruction that is no arithmetic.
struct Edge {
    user: Value,
    index: u32,
    /// The copy or the array that takes the bits; `None` where they can be seen.
    to: Option<Value>,
}

impl Edge {
    fn source(&self) -> Value {
        self.user.operand(self.index)
    }
}

/// Replaces the markers with what `make` emits, on the last edges that carry nothing but results of
/// arithmetic.
fn place_markers(function: Value, make: impl Fn(&Builder, Value) -> Value) {
    let instructions = function.instructions();
    let markers: Vec<_> = instructions.iter().copied().filter(|&it| is_marker(it)).collect();
    if markers.is_empty() {
        return;
    }
    let mut arrays = Arrays::default();
    let (mut edges, mut links) = (Vec::new(), Vec::new());
    let mut origins_of_bits = Vec::new();
    for &user in instructions.iter().filter(|&&it| !is_arithmetic(it)) {
        let array = effects::address(user).and_then(|pointer| arrays.behind(pointer));
        let to = if is_copy(user) { Some(user) } else { array };
        for (index, source) in (0..).zip(user.operands()).filter(|&(_, it)| is_real(it)) {
            edges.push(Edge { user, index, to });
            links.extend(to.map(|to| (source, to)));
            origins_of_bits.extend(may_hold_own_nan(source).then_some(source));
        }
        match array {
            Some(array) if user.is(Opcode::LLVMLoad) => links.push((array, user)),
            None if user.is(Opcode::LLVMLoad) => origins_of_bits.push(user),
            _ => {}
        }
    }
    let exact = reachable(origins_of_bits, links.iter().copied());
    let computed = reachable(markers.clone(), links.iter().copied());
    let shown = edges.iter().filter(|edge| edge.to.is_none()).map(Edge::source).collect();
    let seen = reachable(shown, links.iter().map(|&(from, to)| (to, from)));

    let mut made = FxHashMap::default();
    edges.retain(|edge| {
        computed.contains(&edge.source())
            && !exact.contains(&edge.source())
            && edge.to.is_none_or(|to| exact.contains(&to) && seen.contains(&to))
    });
    for edge in edges {
        let place = match edge.user.is(Opcode::LLVMPHI) {
            true => edge.user.incoming_block(edge.index).terminator(),
            false => edge.user,
        };
        // Several edges from one block must bring a phi the very same value.
        let source = edge.source();
        let new =
            made.entry((place, source)).or_insert_with(|| make(&Builder::before(place), source));
        edge.user.set_operand(edge.index, *new);
    }
    markers.into_iter().for_each(|marker| marker.replace(marker.operand(0)));
}

/// Whether a value may bring in a NaN whose bits must be kept. Loads are judged by their memory.
fn may_hold_own_nan(value: Value) -> bool {
    use Opcode::*;
    if value.is_constant() {
        let is_number = |it: Value| it.is_undef() || it.as_float().is_some_and(|x| !x.is_nan());
        let lane = |index| value.element(index).is_some_and(is_number);
        return !(is_number(value) || value.ty().is_vector() && (0..value.ty().lanes()).all(lane));
    }
    let is_understood = matches!(value.opcode(), Some(LLVMLoad | LLVMSIToFP | LLVMUIToFP));
    !is_arithmetic(value) && (changes_sign(value) || !(is_understood || is_copy(value)))
}

fn reachable(
    mut pending: Vec<Value>,
    links: impl Iterator<Item = (Value, Value)>,
) -> FxHashSet<Value> {
    let mut next: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    links.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(next.remove(&value).unwrap_or_default());
        }
    }
    found
}

/// The private and local variables that hold floats of one type, and whose every access is in sight.
#[derive(Default)]
struct Arrays(FxHashMap<Value, bool>);

impl Arrays {
    fn behind(&mut self, pointer: Value) -> Option<Value> {
        let pointer = derivation(pointer).last()?;
        let is_own = pointer.is(Opcode::LLVMAlloca)
            || pointer.is_variable() && pointer.ty().address_space() == space::LOCAL;
        (is_own && *self.0.entry(pointer).or_insert_with(|| holds_floats(pointer)))
            .then_some(pointer)
    }
}

fn holds_floats(variable: Value) -> bool {
    let (mut pending, mut element) = (vec![variable], None);
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            let is_harmless = match user.intrinsic().as_deref() {
                Some("lifetime.start" | "lifetime.end") => true,
                Some("memset") => user.operand(1).is_zero(),
                _ if user.is(Opcode::LLVMLoad) || user.is(Opcode::LLVMStore) => {
                    let ty = effects::moved(user).ty().scalar();
                    ty.is_float() && *element.get_or_insert(ty) == ty
                }
                _ => false,
            };
            match base_of(user).is_some() {
                true => pending.push(user),
                false if is_harmless => {}
                false => return false,
            }
        }
    }
    true
}
