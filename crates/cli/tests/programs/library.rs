//! What `libferrule.so` brings into a process.

use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, Object, elf};

use crate::built;

fn with_library(check: impl FnOnce(&ElfFile64<Endianness>)) {
    check(&ElfFile64::parse(&*std::fs::read(built("libferrule.so")).unwrap()).unwrap());
}

#[test]
fn it_needs_only_the_c_runtime() {
    with_library(|file| {
        let (endian, sections) = (file.endian(), file.elf_section_table());
        let (entries, link) = sections.dynamic(endian, file.data()).unwrap().unwrap();
        let strings = sections.strings(endian, file.data(), link).unwrap();
        let needed: Vec<_> = entries
            .iter()
            .filter(|entry| entry.tag32(endian) == Some(elf::DT_NEEDED))
            .map(|entry| str::from_utf8(entry.string(endian, strings).unwrap()).unwrap())
            .collect();
        assert!(needed.contains(&"libc.so.6"));
        let allowed =
            ["ld-linux", "libc.", "libdl.", "libgcc_s.", "libm.", "libpthread.", "librt."];
        for name in needed {
            assert!(allowed.iter().any(|start| name.starts_with(start)), "it needs {name}");
        }
    });
}

#[test]
fn it_holds_no_llvm_or_cxx_code() {
    with_library(|file| {
        let names: Vec<_> =
            file.symbols().filter_map(|it| object::ObjectSymbol::name(&it).ok()).collect();
        assert!(!names.is_empty());
        let foreign = ["LLVM", "_ZN4llvm", "_ZN5clang", "_ZNSt", "__cxa_throw", "cuInit"];
        let found = names.iter().find(|name| foreign.iter().any(|start| name.starts_with(start)));
        assert_eq!(found, None);
    });
}

#[test]
fn it_exports_only_what_the_loader_and_a_debugger_look_for() {
    with_library(|file| {
        let exports = file.exports().unwrap();
        let mut names: Vec<_> =
            exports.iter().map(|it| str::from_utf8(it.name()).unwrap()).collect();
        names.sort_unstable();
        assert_eq!(
            names,
            [
                "__jit_debug_descriptor",
                "__jit_debug_register_code",
                "clGetExtensionFunctionAddress",
                "clGetPlatformInfo",
                "clIcdGetPlatformIDsKHR"
            ]
        );
    });
}
