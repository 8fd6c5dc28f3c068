//! Saved program binaries.
//!
//! Format version 1, with little-endian numbers:
//!
//! | Bytes | Contents |
//! |---|---|
//! | 8 | `FERRULE\0` |
//! | 4 | the format version |
//! | 32 | BLAKE3 of all that follows |
//! | 1 | 0 for an object, 1 for a library, 2 for an executable |
//! | 32 | the identity of the compiler that wrote the native part |
//! | 8 | the size of the portable part |
//! | | the portable part: LLVM bitcode for `spir64` |
//! | | the native part: reflection and machine code |
//!
//! Only the compiler build that wrote the native part reads it, so its layout is free to change.
//! Every other build starts again from the portable part.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::code::{Code, Target, Variant};
use crate::program::{Module, ModuleKind};

const MAGIC: [u8; 8] = *b"FERRULE\0";
const VERSION: u32 = 1;
const KINDS: [ModuleKind; 3] = [ModuleKind::Object, ModuleKind::Library, ModuleKind::Executable];

/// Tells one build of `ferrulec` from any other.
pub type CompilerId = [u8; 32];

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
struct Envelope {
    magic: [u8; 8],
    version: U32,
    checksum: [u8; 32],
}

#[derive(FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
struct Contents {
    kind: u8,
    compiler: CompilerId,
    portable_size: U64,
}

/// What names one piece of a module's machine code.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct CodeKey {
    pub kernel: usize,
    pub target: Target,
    pub variant: Variant,
}

/// The module here has no portable IR, which is stored once, before it.
#[derive(Deserialize, Serialize)]
struct Native<'a> {
    module: Module,
    codes: Cow<'a, [(CodeKey, Code)]>,
}

#[derive(Debug, PartialEq)]
pub enum Saved {
    /// Ready for use.
    Native { module: Module, codes: Vec<(CodeKey, Code)> },
    /// An executable from another compiler build: its portable IR, to be linked again.
    Foreign(Vec<u8>),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidBinary {
    #[error("this is not a Ferrule program binary")]
    NotOurs,
    #[error("the binary has format version {0}, which needs a later release of Ferrule")]
    Version(u32),
    #[error("the binary is damaged")]
    Damaged,
}

pub fn save(module: &Module, codes: &[(CodeKey, Code)], compiler: &CompilerId) -> Vec<u8> {
    let portable = module.portable_ir();
    let contents = Contents {
        kind: KINDS.iter().take_while(|&&kind| kind != module.kind).count() as u8,
        compiler: *compiler,
        portable_size: (portable.len() as u64).into(),
    };
    let mut body = [contents.as_bytes(), portable].concat();
    if module.kind == ModuleKind::Executable {
        let mut module = module.clone();
        module.portable_ir_mut().clear();
        body = crate::encode_after(body, &Native { module, codes: codes.into() });
    }
    seal(&body)
}

/// Puts the magic, the version and the checksum before `body`.
pub fn seal(body: &[u8]) -> Vec<u8> {
    let checksum = blake3::hash(body).into();
    [Envelope { magic: MAGIC, version: VERSION.into(), checksum }.as_bytes(), body].concat()
}

/// The inverse of [`seal`].
pub fn unseal(binary: &[u8]) -> Result<&[u8], InvalidBinary> {
    if !binary.starts_with(&MAGIC) {
        return Err(InvalidBinary::NotOurs);
    }
    let (envelope, body) = Envelope::ref_from_prefix(binary).or(Err(InvalidBinary::Damaged))?;
    if envelope.version != VERSION {
        return Err(InvalidBinary::Version(envelope.version.get()));
    }
    (blake3::hash(body) == envelope.checksum).then_some(body).ok_or(InvalidBinary::Damaged)
}

/// Opens a binary for use with `compiler`.
pub fn load(binary: &[u8], compiler: &CompilerId) -> Result<Saved, InvalidBinary> {
    read_body(unseal(binary)?, compiler).ok_or(InvalidBinary::Damaged)
}

fn read_body(body: &[u8], compiler: &CompilerId) -> Option<Saved> {
    let (contents, rest) = Contents::ref_from_prefix(body).ok()?;
    let kind = *KINDS.get(usize::from(contents.kind))?;
    let (portable, native) = rest.split_at_checked(contents.portable_size.get() as usize)?;
    if kind != ModuleKind::Executable {
        let module = Module::unlinked(kind, portable.to_vec());
        return Some(Saved::Native { module, codes: Vec::new() });
    }
    if contents.compiler != *compiler {
        return Some(Saved::Foreign(portable.to_vec()));
    }
    let Native { mut module, codes } = crate::decode(native)?;
    *module.portable_ir_mut() = portable.to_vec();
    (module.kind == kind && module.is_consistent())
        .then(|| Saved::Native { module, codes: codes.into_owned() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::code::Body;
    use crate::code::cpu::CpuCode;
    use crate::isa::Isa;
    use crate::program::{ArgInfo, ArgKind, Globals, KernelInfo};

    const COMPILER: CompilerId = [7; 32];

    fn executable() -> (Module, Vec<(CodeKey, Code)>) {
        let arg = ArgInfo {
            kind: ArgKind::Global,
            offset: 144,
            size: 8,
            name: "p".into(),
            type_name: "int*".into(),
            is_const: false,
            is_restrict: false,
            is_volatile: false,
        };
        let module = Module {
            original_ir: Some(b"portable".to_vec()),
            kernels: vec![KernelInfo { args: vec![arg], block_size: 152, ..KernelInfo::default() }],
            globals: Globals {
                size: 64,
                align: 8,
                initial: vec![1; 16],
                relocations: vec![8],
                ..Globals::default()
            },
            ..Module::unlinked(ModuleKind::Executable, b"lowered".to_vec())
        };
        let target = Target::Cpu(Isa::host());
        let key = CodeKey { kernel: 0, target, variant: Variant::default() };
        let body = Body::Cpu(Box::new(CpuCode { image: vec![0xc3], ..CpuCode::default() }));
        (module, vec![(key, Code { assumes: Variant::default(), body })])
    }

    #[test]
    fn only_its_own_compiler_gets_the_native_part() {
        let (module, codes) = executable();
        let binary = save(&module, &codes, &COMPILER);
        assert_eq!(load(&binary, &COMPILER), Ok(Saved::Native { module, codes }));
        assert_eq!(load(&binary, &[8; 32]), Ok(Saved::Foreign(b"portable".to_vec())));
    }

    #[test]
    fn objects_and_libraries_suit_any_compiler() {
        for kind in [ModuleKind::Object, ModuleKind::Library] {
            let module = Module::unlinked(kind, b"portable".to_vec());
            let loaded = load(&save(&module, &[], &COMPILER), &[8; 32]);
            assert_eq!(loaded, Ok(Saved::Native { module, codes: Vec::new() }));
        }
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_refused() {
        let (module, codes) = executable();
        let intact = save(&module, &codes, &COMPILER);
        for bit in 0..intact.len() * 8 {
            let mut flipped = intact.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(load(&flipped, &COMPILER).is_err(), "bit {bit}");
            assert!(load(&intact[..bit / 8], &COMPILER).is_err(), "{} bytes", bit / 8);
        }
    }

    #[test]
    fn mutations_under_a_right_checksum_give_no_inconsistent_module() {
        let (module, codes) = executable();
        let intact = save(&module, &codes, &COMPILER);
        let seeded = Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::with_cases(20_000)
        };
        proptest!(seeded, |(changes in prop::collection::vec(any::<(Index, u8)>(), 1..4))| {
            let mut body = unseal(&intact).unwrap().to_vec();
            for (place, byte) in changes {
                *place.get_mut(&mut body) = byte;
            }
            if let Ok(Saved::Native { module, codes }) = load(&seal(&body), &COMPILER) {
                prop_assert!(module.is_consistent());
                let again = load(&save(&module, &codes, &COMPILER), &COMPILER);
                prop_assert_eq!(again, Ok(Saved::Native { module, codes }));
            }
        });
    }
}
