//! What a module says about itself and its ids before it defines them.

use anyhow::{Context as _, Result, bail, ensure};
use ferrule_binary::spirv::TOLERATED_CAPABILITIES;
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, FunctionParameterAttribute,
    LinkageType, MemoryModel, Op,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::instruction::{Id, Instruction, string};

/// More than any id can sensibly have. Groups could otherwise multiply them without bound.
const MAX_DECORATIONS: usize = 64;

pub struct EntryPoint {
    pub function: Id,
    pub name: String,
}

#[derive(Default)]
pub struct Notes<'a> {
    pub entry_points: Vec<EntryPoint>,
    pub kernel_names: FxHashSet<String>,
    names: FxHashMap<Id, String>,
    /// Each begins with its kind; likewise `modes`.
    decorations: FxHashMap<Id, Vec<&'a [u32]>>,
    modes: FxHashMap<Id, Vec<&'a [u32]>>,
    /// Whether each imported instruction set is `OpenCL.std`. The others change no result.
    sets: FxHashMap<Id, bool>,
}

impl<'a> Notes<'a> {
    /// The module may declare only these `capabilities`.
    pub fn collect(instructions: &[Instruction<'a>], capabilities: &[u32]) -> Result<Self> {
        let mut notes = Self::default();
        for instruction in instructions {
            notes.take(instruction, capabilities).with_context(|| instruction.describe())?;
        }
        let has_model = instructions.iter().any(|instruction| instruction.op == Op::MemoryModel);
        ensure!(has_model, "the module has no OpMemoryModel");
        Ok(notes)
    }

    fn take(&mut self, instruction: &Instruction<'a>, capabilities: &[u32]) -> Result<()> {
        let first = || instruction.word(0);
        match instruction.op {
            Op::Capability
                if !capabilities.contains(&first()?)
                    && !TOLERATED_CAPABILITIES.contains(&first()?) =>
            {
                let name = Capability::from_u32(first()?).map(|known| format!("{known:?}"));
                bail!("the capability {} is not supported", name.unwrap_or(first()?.to_string()));
            }
            Op::MemoryModel => ensure!(
                instruction.operands
                    == [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32],
                "the devices need Physical64 addressing and the OpenCL memory model"
            ),
            Op::ExtInstImport => {
                let name = string(instruction.operands)?.0;
                let is_inert = name.starts_with("NonSemantic.")
                    || ["OpenCL.DebugInfo.100", "DebugInfo", "SPIRV.debug"].contains(&&*name);
                ensure!(is_inert || name == "OpenCL.std", "the set '{name}' is not supported");
                self.sets.insert(instruction.id, !is_inert);
            }
            Op::EntryPoint => {
                ensure!(first()? == ExecutionModel::Kernel as u32, "it is not a kernel");
                let name = string(instruction.rest(2))?.0;
                ensure!(self.kernel_names.insert(name.clone()), "the name '{name}' is taken");
                self.entry_points.push(EntryPoint { function: instruction.word(1)?, name });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                add(self.modes.entry(first()?).or_default(), &[instruction.rest(1)])?;
            }
            Op::Name => _ = self.names.insert(first()?, string(instruction.rest(1))?.0),
            Op::Decorate | Op::DecorateId => {
                add(self.decorations.entry(first()?).or_default(), &[instruction.rest(1)])?;
            }
            Op::GroupDecorate => {
                let group = self.decorations.get(&first()?).cloned().unwrap_or_default();
                for &target in instruction.rest(1) {
                    add(self.decorations.entry(target).or_default(), &group)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether an instruction needs no more attention: it was noted here, or is a mere hint.
    pub fn covers(&self, instruction: &Instruction) -> bool {
        use Op::*;
        match instruction.op {
            Nop | Capability | Extension | ExtInstImport | MemoryModel | EntryPoint
            | ExecutionMode | ExecutionModeId | DecorateId | ModuleProcessed | Line | NoLine
            | LoopMerge | SelectionMerge | LifetimeStart | LifetimeStop | AssumeTrueKHR => true,
            AliasDomainDeclINTEL
            | AliasScopeDeclINTEL
            | AliasScopeListDeclINTEL
            | LoopControlINTEL
            | SubgroupBlockPrefetchINTEL => true,
            // The wait that follows is a whole barrier.
            ControlBarrierArriveINTEL => true,
            ExtInst | ExtInstWithForwardRefsKHR => {
                instruction.word(0).is_ok_and(|set| self.sets.get(&set) == Some(&false))
            }
            op => op.is_debug() || op.is_annotation(),
        }
    }

    pub fn is_opencl_set(&self, id: Id) -> bool {
        self.sets.get(&id) == Some(&true)
    }

    pub fn name(&self, id: Id) -> &str {
        self.names.get(&id).map_or("", String::as_str)
    }

    pub fn modes(&self, function: Id) -> &[&'a [u32]] {
        self.modes.get(&function).map_or(&[], Vec::as_slice)
    }

    /// The operands of each decoration of this kind.
    fn find(&self, id: Id, kind: Decoration) -> impl Iterator<Item = &'a [u32]> {
        let all = self.decorations.get(&id).into_iter().flatten();
        all.filter_map(move |words| words.strip_prefix(&[kind as u32]))
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.find(id, kind).next().is_some()
    }

    /// The first operand of a decoration.
    pub fn number(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.find(id, kind).next()?.first().copied()
    }

    pub fn param_is(&self, id: Id, attribute: FunctionParameterAttribute) -> bool {
        self.find(id, Decoration::FuncParamAttr).any(|words| words == [attribute as u32])
    }

    pub fn linkage(&self, id: Id) -> Result<Option<(String, LinkageType)>> {
        let Some(words) = self.find(id, Decoration::LinkageAttributes).next() else {
            return Ok(None);
        };
        let (name, rest) = string(words)?;
        let kind = rest.first().and_then(|&kind| LinkageType::from_u32(kind));
        Ok(Some((name, kind.context("its linkage type is unknown")?)))
    }
}

fn add<'a>(list: &mut Vec<&'a [u32]>, more: &[&'a [u32]]) -> Result<()> {
    list.extend(more);
    ensure!(list.len() <= MAX_DECORATIONS, "its target has too many decorations or modes");
    Ok(())
}
