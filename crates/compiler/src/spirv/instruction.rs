//! Instructions, split by rspirv's grammar. Operands stay words: rspirv's own parser cannot read
//! every `OpSpecConstantOp`, and panics on some malformed modules.

use anyhow::{Context as _, Result, anyhow, ensure};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

pub type Id = u32;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    /// 0 where the instruction has no result type; likewise `id`.
    pub ty: Id,
    pub id: Id,
    /// What follows those two.
    pub operands: &'a [u32],
    /// In words from the module's start.
    pub position: usize,
}

pub fn decode(words: &[u32]) -> Result<Vec<Instruction<'_>>> {
    let raw = ferrule_binary::spirv::instructions(words).map_err(|why| anyhow!(why))?;
    let mut grammars = FxHashMap::default();
    let mut defined = FxHashSet::default();
    let mut instructions = Vec::with_capacity(raw.len());
    for ferrule_binary::spirv::RawInstruction { position, opcode, operands } in raw {
        let grammar = (grammars.entry(opcode))
            .or_insert_with(|| INSTRUCTION_TABLE.lookup_opcode(opcode))
            .with_context(|| format!("unknown opcode {opcode} at word {position}"))?;
        let mut instruction = Instruction { op: grammar.opcode, ty: 0, id: 0, operands, position };
        for leading in grammar.operands.iter().take(2) {
            let field = match leading.kind {
                OperandKind::IdResultType => &mut instruction.ty,
                OperandKind::IdResult => &mut instruction.id,
                _ => break,
            };
            *field = instruction.operands.split_off_first().copied().unwrap_or(0);
            ensure!(*field != 0, "{}: an id is missing", instruction.describe());
        }
        let is_new = instruction.id == 0 || defined.insert(instruction.id);
        ensure!(is_new, "{}: its id is already defined", instruction.describe());
        instructions.push(instruction);
    }
    Ok(instructions)
}

impl<'a> Instruction<'a> {
    pub fn word(&self, index: usize) -> Result<u32> {
        self.operands.get(index).copied().context("an operand is missing")
    }

    /// The operands from `index` on.
    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The operation that an `OpSpecConstantOp` holds.
    pub fn inner(&self) -> Result<Self> {
        let op = Op::from_u32(self.word(0)?).context("its operation is unknown")?;
        Ok(Self { op, operands: self.rest(1), ..*self })
    }

    pub fn describe(&self) -> String {
        let result = if self.id == 0 { String::new() } else { format!("%{} = ", self.id) };
        format!("{result}Op{:?} at word {}", self.op, self.position)
    }
}

/// The literal string at the start of `words`, and the words after it.
pub fn string(words: &[u32]) -> Result<(String, &[u32])> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    let rest = words.get(text.len() / 4 + 1..).context("a string has no end")?;
    Ok((String::from_utf8_lossy(&text).into_owned(), rest))
}

/// A literal number of one or two words.
pub fn number(words: &[u32]) -> u64 {
    words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word))
}
