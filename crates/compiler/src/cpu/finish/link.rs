//! Turns LLVM's object file into an image that needs only to be copied and given a few addresses.

use anyhow::{Context, Result, bail};
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags,
    SectionIndex, elf,
};
use rustc_hash::FxHashMap;

use crate::cpu::target::{Linking, Relocation};

#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    pub entry: u32,
    pub relocations: Vec<u32>,
    pub imports: Vec<(u32, String)>,
    /// Where each section lies.
    pub starts: FxHashMap<SectionIndex, u64>,
    slots: FxHashMap<u64, u64>,
}

pub fn link(object: &[u8], entry: &str, linking: Linking) -> Result<Image> {
    let file = object::read::elf::ElfFile64::<object::Endianness>::parse(object)?;
    let mut image = Image::default();
    let mut starts: FxHashMap<SectionIndex, u64> = FxHashMap::default();
    let is_loaded = |flags| matches!(flags, SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0);
    let sections: Vec<_> = file
        .sections()
        .filter(|section| is_loaded(section.flags()) && section.name() != Ok(".eh_frame"))
        .collect();
    for section in &sections {
        let start = image.append(section.data()?, section.align());
        image.bytes.resize((start + section.size()) as usize, 0);
        starts.insert(section.index(), start);
    }

    for section in &sections {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                bail!("a relocation has no symbol")
            };
            let symbol = file.symbol_by_index(index)?;
            let target = match symbol.section_index() {
                Some(section) => {
                    starts.get(&section).context("a symbol is not loaded")? + symbol.address()
                }
                None => image.stub(symbol.name()?, linking.stub),
            };
            image.relocate(starts[&section.index()] + offset, target, &relocation, linking)?;
        }
    }
    let symbol = file.symbol_by_name(entry).context("the object has no entry point")?;
    image.entry =
        (symbol.section_index().map_or(0, |section| starts[&section]) + symbol.address()) as u32;
    Ok(Image { starts, ..image })
}

impl Image {
    fn append(&mut self, bytes: &[u8], align: u64) -> u64 {
        let start = self.bytes.len().next_multiple_of(align.max(1) as usize);
        self.bytes.resize(start, 0);
        self.bytes.extend(bytes);
        start as u64
    }

    /// Code that jumps to an imported function.
    fn stub(&mut self, name: &str, stub: &[u8]) -> u64 {
        let known =
            self.imports.iter().find(|import| import.1 == name).map(|import| u64::from(import.0));
        let slot = known.unwrap_or_else(|| {
            self.append(stub, 16);
            let slot = self.append(&[0; 8], 8);
            self.imports.push((slot as u32, name.to_owned()));
            slot
        });
        slot - stub.len() as u64
    }

    fn relocate(
        &mut self,
        at: u64,
        target: u64,
        relocation: &object::Relocation,
        linking: Linking,
    ) -> Result<()> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            bail!("a relocation is not ELF's")
        };
        let (patch, target) = match (linking.relocation)(r_type) {
            Some(Relocation::Absolute) => {
                let address = target.wrapping_add_signed(relocation.addend());
                self.bytes[at as usize..][..8].copy_from_slice(&address.to_le_bytes());
                self.relocations.push(at as u32);
                return Ok(());
            }
            Some(Relocation::SlotInWord(patch)) => (patch, self.slot(target)),
            Some(Relocation::InWord(patch)) => (patch, target),
            None => bail!("relocation type {r_type} is not supported"),
        };
        let word =
            self.bytes[at as usize..].first_chunk_mut().context("a relocation is cut short")?;
        let patched =
            patch(u32::from_le_bytes(*word), at as i64, target as i64 + relocation.addend());
        *word = patched.context("a symbol is out of reach")?.to_le_bytes();
        Ok(())
    }

    /// The one word that holds an address, since two instructions may each take a part of where that is.
    fn slot(&mut self, target: u64) -> u64 {
        self.slots.get(&target).copied().unwrap_or_else(|| {
            let slot = self.append(&target.to_le_bytes(), 8);
            self.relocations.push(slot as u32);
            self.slots.insert(target, slot);
            slot
        })
    }
}
