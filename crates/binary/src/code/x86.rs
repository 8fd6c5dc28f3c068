//! Kernels for the CPU.

use serde::{Deserialize, Serialize};

/// A position-independent image that starts with a [`GroupFn`].
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct X86Code {
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
}
