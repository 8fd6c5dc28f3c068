//! What the driver asks of `ferrulec`, and the answers.
//!
//! The driver starts `ferrulec serve BUILD SECONDS MEBIBYTES` with a socket as standard input. Each
//! message is a 64-bit length and a postcard value, and each request gets one reply. A compiler
//! that cannot reply says why on standard error and exits.
//!
//! Options and the names of files are [text for any bytes](crate::text).

use std::borrow::Cow;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use crate::code::{Target, Variant};
use crate::explain::PassOptions;
use crate::include::{Dependency, Header};
use crate::language::Language;
use crate::program::Module;

/// Names the protocol and the kernel ABI. Both ends must have the same.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("SOURCE_FINGERPRINT"));

/// Part of what a compiler says when a request passes one of its limits.
pub const OVER_LIMIT: &str = "it needs more than";

/// Tells an executable's IR and kernels from any other's.
pub type ModuleHash = [u8; 32];

#[derive(Debug, Deserialize, Serialize)]
pub enum Request<'a> {
    /// Answered by a [`Build`]. Relative paths start at `folder`.
    Build {
        #[serde(borrow)]
        job: Job<'a>,
        language: Cow<'a, Language>,
        folder: &'a [u8],
    },
    /// Answered by a [`KernelReply`] with [`Code`](crate::code::Code).
    Generate(KernelJob<'a>),
    /// Answered by a [`KernelReply`] with an [`Explanation`](crate::explain::Explanation).
    Explain(KernelJob<'a>, Listing, PassOptions),
    /// Answered by the target's [`PassInfo`](crate::explain::PassInfo)s, in order.
    ListPasses(Target),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Job<'a> {
    /// Makes an object, or with `link` an executable.
    Compile {
        #[serde(borrow)]
        input: Input<'a>,
        options: &'a str,
        link: bool,
    },
    /// Joins [portable IR](Module::portable_ir) into a library or an executable.
    Link { modules: Vec<&'a serde_bytes::Bytes>, options: &'a str },
}

impl<'a> Job<'a> {
    pub fn link(modules: impl IntoIterator<Item = &'a [u8]>, options: &'a str) -> Self {
        Self::Link { modules: modules.into_iter().map(Into::into).collect(), options }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Input<'a> {
    Source {
        #[serde(with = "serde_bytes")]
        text: &'a [u8],
        headers: Cow<'a, [Header]>,
    },
    /// Source that the diagnostics call `path`, and that finds the headers beside that.
    File {
        path: &'a str,
        #[serde(with = "serde_bytes")]
        text: &'a [u8],
    },
    Spirv {
        #[serde(with = "serde_bytes")]
        bytes: &'a [u8],
        /// The bits of specialisation constants, by ascending id.
        constants: Vec<(u32, u64)>,
    },
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Build {
    pub module: Result<Module, Refusal>,
    pub log: String,
    pub dependencies: Vec<Dependency>,
}

impl Build {
    pub fn refused(refusal: Refusal, reason: &str) -> Self {
        let log = format!("error: {}\n", reason.trim_end());
        Self { module: Err(refusal), log, dependencies: Vec::new() }
    }
}

/// Why a build made no module. The log has the details.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Refusal {
    InvalidOptions,
    Failed,
}

/// One variant of one kernel of an executable.
#[derive(Debug, Deserialize, Serialize)]
pub struct KernelJob<'a> {
    pub hash: ModuleHash,
    /// The compiler keeps the last few, so it may be left out.
    pub module: Option<Cow<'a, Module>>,
    pub kernel: usize,
    pub target: Cow<'a, Target>,
    pub variant: Cow<'a, Variant>,
}

/// A text about a kernel, for people.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Listing {
    /// The LLVM IR that goes to the code generator.
    Ir,
    /// Assembly for the CPU, or PTX.
    Assembly,
    /// How the kernel was vectorised or why not, and what it needs of the device.
    Report,
}

#[derive(Debug, Deserialize, Serialize)]
pub enum KernelReply<T> {
    Made(T),
    Refused(String),
    /// The request must be repeated with its module.
    LacksModule,
}

/// A message with its length in front.
pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = crate::encode_after(vec![0; 8], message);
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    bytes
}

/// Reads one message, without its length.
pub fn read_frame(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut message = Vec::new();
    message.try_reserve_exact(length as usize)?;
    if stream.take(length).read_to_end(&mut message)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(message)
}
