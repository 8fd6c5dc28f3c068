//! Makes the object file through which a debugger knows an image.

use anyhow::{Context, Result};
use ferrule_binary::code::cpu::Symbols;
use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::write::{self, Symbol, SymbolSection};
use object::{
    BinaryFormat, Endianness, Object, SectionFlags, SectionIndex, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope,
};

/// With all its debug information. `starts` has the offset in the image of each section that is loaded.
pub fn whole(
    mut object: Vec<u8>,
    starts: impl IntoIterator<Item = (SectionIndex, u64)>,
) -> Result<Symbols> {
    type Header = SectionHeader64<Endianness>;
    let file = ElfFile64::<Endianness>::parse(&*object)?;
    let (table, mut addresses) = (file.elf_header().e_shoff(file.endian()) as usize, Vec::new());
    for (section, start) in starts {
        let at = table + section.0 * size_of::<Header>() + std::mem::offset_of!(Header, sh_addr);
        *object[at..].first_chunk_mut().context("a section has no header")? = start.to_le_bytes();
        addresses.push(at as u32);
    }
    addresses.sort_unstable();
    Ok(Symbols { object, addresses })
}

/// Gives all `size` bytes of the image the kernel's name, and no more.
pub fn name_only(object: &[u8], kernel: &str, size: u64) -> Result<Symbols> {
    let model = ElfFile64::<Endianness>::parse(object)?;
    let mut file = write::Object::new(BinaryFormat::Elf, model.architecture(), model.endian());
    let text = file.add_section(Vec::new(), b".text".into(), SectionKind::UninitializedData);
    file.section_mut(text).flags =
        SectionFlags::Elf { sh_flags: (SHF_ALLOC | SHF_EXECINSTR).into() };
    file.append_section_bss(text, size, 16);
    file.add_symbol(Symbol {
        name: kernel.replace('\0', "").into(),
        value: 0,
        size,
        kind: SymbolKind::Text,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Section(text),
        flags: SymbolFlags::None,
    });
    whole(file.write()?, [(SectionIndex(1), 0)])
}
