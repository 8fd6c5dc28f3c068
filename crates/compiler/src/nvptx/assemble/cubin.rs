//! Reads the assembler's ELF output into an image that needs only its address added.

use anyhow::{Context, Result, bail, ensure};
use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::code::nvidia::{Bank, ENTRY, NvidiaCode};
use ferrule_hw::Generation;
use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex,
};
use rustc_hash::FxHashMap;

const R_CUDA_64: u32 = 2;

/// The `EIATTR_*` records of `.nv.info` sections.
const PARAM_CBANK: u8 = 0x0a;
const MIN_STACK_SIZE: u8 = 0x12;
const REGCOUNT: u8 = 0x2f;
const NUM_BARRIERS: u8 = 0x4c;

/// Without a generation, only the sizes and counts are of use.
pub fn read(cubin: &[u8], generation: Option<&Generation>) -> Result<NvidiaCode> {
    let file = ElfFile64::<LittleEndian>::parse(cubin)?;
    let text = file.section_by_name(&format!(".text.{ENTRY}")).context("no kernel was made")?;
    let mut code = NvidiaCode { image: text.data()?.to_vec(), ..NvidiaCode::default() };
    code.instruction_bytes = code.image.len().try_into()?;
    let mut offsets = FxHashMap::<SectionIndex, usize>::from_iter([(text.index(), 0)]);

    for section in file.sections() {
        let name = section.name()?;
        let bank = name.strip_prefix(".nv.constant").and_then(|rest| rest.split('.').next());
        if name.starts_with(".nv.info") {
            read_attributes(section.data()?, generation, &mut code)?;
        } else if name.strip_prefix(".nv.shared.") == Some(ENTRY) {
            code.shared_bytes = u32::try_from(section.size())?.next_multiple_of(MAX_ALIGN);
        } else if name.starts_with(".nv.global") || bank.is_some_and(|bank| bank != "0") {
            let offset = code.image.len().next_multiple_of(NvidiaCode::ALIGN);
            code.image.resize(offset, 0);
            code.image.extend(section.data()?);
            code.image.resize(offset + section.size() as usize, 0);
            offsets.insert(section.index(), offset);
            if let Some(bank) = bank {
                let (offset, bytes) = (offset.try_into()?, section.size().try_into()?);
                code.banks.push(Bank { index: bank.parse()?, offset, bytes });
            }
        }
    }

    for section in file.sections().filter(|_| generation.is_some()) {
        let Some(start) = offsets.get(&section.index()) else { continue };
        for (offset, relocation) in section.relocations() {
            let (RelocationFlags::Elf { r_type: R_CUDA_64 }, RelocationTarget::Symbol(symbol)) =
                (relocation.flags(), relocation.target())
            else {
                bail!("the code needs a relocation that is not supported: {relocation:?}");
            };
            let symbol = file.symbol_by_index(symbol)?;
            let home = symbol.section_index().and_then(|index| offsets.get(&index));
            let home = home.with_context(|| format!("{:?} is not defined", symbol.name()))?;
            let place = start + offset as usize;
            let word = code.image.get_mut(place..).and_then(|rest| rest.first_chunk_mut::<8>());
            let word = word.context("a relocation lies outside its section")?;
            let addend = if relocation.has_implicit_addend() {
                i64::from_le_bytes(*word)
            } else {
                relocation.addend()
            };
            *word = (*home as u64 + symbol.address()).wrapping_add_signed(addend).to_le_bytes();
            code.relocations.push(place.try_into()?);
        }
    }
    ensure!(code.registers > 0, "the assembler gave no register count");
    ensure!(code.stack_bytes != u32::MAX, "the kernel is recursive");
    Ok(code)
}

/// A record is a format, an attribute and 16 bits: the value, or in format 4 the value's length.
pub fn read_attributes(
    mut records: &[u8],
    generation: Option<&Generation>,
    code: &mut NvidiaCode,
) -> Result<()> {
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let length = if format == 4 { u16::from_le_bytes([low, high]).into() } else { 0 };
        let (data, rest) = rest.split_at_checked(length).context("a record is cut short")?;
        // These values follow a symbol's index.
        let value = data.get(4..).and_then(|value| value.first_chunk()).copied();
        match (attribute, value.map(u32::from_le_bytes)) {
            (NUM_BARRIERS, _) => code.barriers = low.into(),
            (REGCOUNT, Some(count)) => code.registers = code.registers.max(count),
            (MIN_STACK_SIZE, Some(bytes)) => code.stack_bytes = code.stack_bytes.max(bytes),
            (PARAM_CBANK, Some(place)) => ensure!(
                generation.is_none_or(|it| place as usize & 0xffff == it.parameter_offset),
                "the assembler put the parameters at an unknown place: {place:#x}"
            ),
            _ => {}
        }
        records = rest;
    }
    Ok(())
}
