//! What the driver must know of a SPIR-V module before the compiler sees it.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::include::MAX_SOURCE_BYTES;

/// The versions 1.x that the compiler reads.
pub const MINOR_VERSIONS: RangeInclusive<u32> = 0..=4;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_DECORATE: u32 = 71;
const DECORATION_SPEC_ID: u32 = 1;

/// A module's words, which may be stored in either byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>, String> {
    if bytes.len() as u64 > MAX_SOURCE_BYTES {
        return Err(format!("the module is larger than {} MiB", MAX_SOURCE_BYTES >> 20));
    }
    let (chunks, rest) = bytes.as_chunks();
    let read = match chunks.first().filter(|_| rest.is_empty() && chunks.len() >= HEADER_WORDS) {
        Some(&first) if first == MAGIC.to_le_bytes() => u32::from_le_bytes,
        Some(&first) if first == MAGIC.to_be_bytes() => u32::from_be_bytes,
        _ => return Err("this is not a SPIR-V module".into()),
    };
    Ok(chunks.iter().copied().map(read).collect())
}

#[derive(Debug, Default)]
pub struct Outline {
    spec_constant_sizes: HashMap<u32, usize>,
}

impl Outline {
    /// Checks the header, and that the instructions fill the module exactly.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let words = words(bytes)?;
        let (major, minor) = (words[1] >> 16, words[1] >> 8 & 0xff);
        if major != 1 || !MINOR_VERSIONS.contains(&minor) {
            return Err(format!("SPIR-V {major}.{minor} is newer than 1.{}", MINOR_VERSIONS.end()));
        }
        let (mut spec_ids, mut type_sizes) = (HashMap::new(), HashMap::new());
        let mut outline = Self::default();
        let mut rest = &words[HEADER_WORDS..];
        while let Some(first) = rest.first() {
            let (opcode, length) = (first & 0xffff, (first >> 16) as usize);
            let Some(operands) = rest.get(1..length) else {
                let at = words.len() - rest.len();
                return Err(format!(
                    "the instruction at word {at} (opcode {opcode}) has a wrong length"
                ));
            };
            match (opcode, operands) {
                (OP_DECORATE, &[target, DECORATION_SPEC_ID, id]) => _ = spec_ids.insert(target, id),
                (OP_TYPE_BOOL, &[ty]) => _ = type_sizes.insert(ty, 1),
                (OP_TYPE_INT | OP_TYPE_FLOAT, &[ty, bits @ ..=64, ..]) => {
                    type_sizes.insert(ty, bits as usize / 8);
                }
                (OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT, &[ty, result, ..]) => {
                    outline
                        .spec_constant_sizes
                        .extend(spec_ids.get(&result).copied().zip(type_sizes.get(&ty).copied()));
                }
                _ => {}
            }
            rest = &rest[length..];
        }
        Ok(outline)
    }

    pub fn spec_constant_size(&self, id: u32) -> Option<usize> {
        self.spec_constant_sizes.get(&id).copied()
    }
}
