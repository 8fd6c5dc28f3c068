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
