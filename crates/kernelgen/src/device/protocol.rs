//! What a worker and its parent tell each other.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::setup::Setup;
use crate::verdict::Failure;

#[derive(Deserialize, Serialize)]
pub enum Request {
    /// Answered with the device's abilities.
    Describe,
    /// Answered with an [`Outcome`].
    Run { source: String, options: String, setup: Setup },
}

/// After each launch, the bytes of each allocation. Local memory has none.
pub type Snapshots = Vec<Vec<ByteBuf>>;

pub type Outcome = Result<Snapshots, Failure>;

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    to.write_all(&[&bytes.len().to_le_bytes(), &bytes[..]].concat())
}

pub fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    from.read_exact(&mut length)?;
    let mut bytes = vec![0; usize::from_le_bytes(length)];
    from.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
