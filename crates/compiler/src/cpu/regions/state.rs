//! What lives across each cut, and where it is kept.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::uniformity::Uniformity;
use crate::analysis::{effects, live_values};
use crate::cpu::components;
use crate::cpu::parameters::Parameter;
use crate::cpu::prepare::private::{Array, PrivateMemory};
use crate::cpu::tuning::private::MAX_RECOMPUTED_DEPTH;
use crate::llvm::{Block, Layout, Opcode, Value};

#[derive(Clone)]
pub enum Storage {
    /// An index into [`State::shared`].
    Shared(usize),
    /// An array for each component. Values that never live across the same cut may have one `id`.
    Private { id: usize, arrays: Vec<Array>, stride: Option<i64> },
}

#[derive(Default)]
pub struct State {
    /// For each region, the values that are live at its start.
    pub live: Vec<Vec<Value>>,
    /// For each region, the values with storage from which the live ones follow.
    pub kept: Vec<Vec<Value>>,
    pub storage: FxHashMap<Value, Storage>,
    pub shared: Vec<Value>,
    /// One byte that says whether the work-item still runs, if some may end early.
    pub running: Option<Array>,
}

impl State {
    pub fn new(
        function: Value,
        starts: &[Block],
        uniformity: &Uniformity,
        has_divergent_barrier: bool,
        layout: Layout,
        memory: &mut PrivateMemory,
    ) -> Self {
        let instructions = function.instructions();
        let live = live_values(function, &instructions, starts);
        let recomputed = recomputable(function, uniformity);
        let kept: Vec<_> = live.iter().map(|live| sources(live, &recomputed)).collect();
        let running = has_divergent_barrier.then(|| memory.reserve(1, 1, 1));
        let mut state = Self { live, kept, running, ..Self::default() };

        let mut webs = Webs::default();
        for (region, kept) in state.kept.iter().enumerate() {
            for &value in kept {
                webs.cuts.entry(value).or_default().insert(region);
            }
        }
        let varies =
            |value: &Value| value.is_instruction() && !uniformity.shape(*value).is_uniform();
        for phi in
            instructions.iter().copied().filter(|value| value.is(Opcode::LLVMPHI)).filter(varies)
        {
            phi.operands().filter(varies).for_each(|incoming| webs.try_merge(phi, incoming));
        }

        let mut by_web: FxHashMap<Value, (usize, Vec<Array>)> = FxHashMap::default();
        for &value in state.kept.iter().flatten() {
            state.storage.entry(value).or_insert_with(|| {
                if !varies(&value) {
                    state.shared.push(value);
                    return Storage::Shared(state.shared.len() - 1);
                }
                let next_id = by_web.len();
                let (id, arrays) = by_web.entry(webs.root(value)).or_insert_with(|| {
                    let sizes = components::types(value.ty())
                        .into_iter()
                        .map(|component| layout.size(component.stored()));
                    (next_id, sizes.map(|size| memory.reserve(size, size, size)).collect())
                });
                Storage::Private {
                    id: *id,
                    arrays: arrays.clone(),
                    stride: uniformity.shape(value).lanes.guess(),
                }
            });
        }
        state
    }
}

/// Parameters, and cheap index arithmetic on them and on shared values. Running that again keeps strides
/// visible to the vectoriser.
fn recomputable(function: Value, uniformity: &Uniformity) -> FxHashSet<Value> {
    use Opcode::*;
    let mut depths: FxHashMap<Value, u32> = FxHashMap::default();
    for block in crate::analysis::reverse_postorder(function.entry(), |_| true) {
        for instruction in block.instructions() {
            if Parameter::asked_by(instruction).is_some() {
                depths.insert(instruction, 0);
                continue;
            }
            let is_index = instruction.ty().scalar().is_int() || instruction.ty().is_ptr();
            let is_slow =
                matches!(instruction.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem))
                    && !instruction.operand(1).is_constant();
            if !is_index
                || is_slow
                || !effects::is_computation(instruction)
                || uniformity.shape(instruction).is_uniform()
            {
                continue;
            }
            let depth_of = |operand| {
                depths
                    .get(&operand)
                    .copied()
                    .or(uniformity.shape(operand).is_uniform().then_some(0))
            };
            let depth = instruction
                .operands()
                .try_fold(0, |deepest: u32, operand| Some(deepest.max(depth_of(operand)?)));
            if let Some(depth) = depth.filter(|&depth| depth < MAX_RECOMPUTED_DEPTH) {
                depths.insert(instruction, depth + 1);
            }
        }
    }
    depths.into_keys().collect()
}

fn sources(live: &[Value], recomputed: &FxHashSet<Value>) -> Vec<Value> {
    let (mut pending, mut seen, mut sources) = (live.to_vec(), FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if value.is_instruction() && seen.insert(value) {
            match recomputed.contains(&value) {
                true => pending.extend(value.operands()),
                false => sources.push(value),
            }
        }
    }
    sources
}

/// Sets of values that are joined by phis and can share their storage, so that a variable which goes round
/// a loop is not copied in each iteration.
#[derive(Default)]
struct Webs {
    parent: FxHashMap<Value, Value>,
    /// For each root, the regions at whose start a member is kept.
    cuts: FxHashMap<Value, FxHashSet<usize>>,
}

impl Webs {
    fn root(&self, mut value: Value) -> Value {
        while let Some(&parent) = self.parent.get(&value) {
            value = parent;
        }
        value
    }

    fn try_merge(&mut self, a: Value, b: Value) {
        let size = |root: &Value| self.cuts.get(root).map_or(0, FxHashSet::len);
        let mut roots = [self.root(a), self.root(b)];
        roots.sort_by_key(size);
        let [small, large] = roots;
        let overlap = self
            .cuts
            .get(&small)
            .zip(self.cuts.get(&large))
            .is_some_and(|(a, b)| !a.is_disjoint(b));
        if small != large && !overlap {
            let cuts = self.cuts.remove(&small).unwrap_or_default();
            self.cuts.entry(large).or_default().extend(cuts);
            self.parent.insert(small, large);
        }
    }
}
