//! What the driver and its compiler agree on: programs, machine code and the kernel ABI.

pub mod abi;
pub mod check;
pub mod code;
pub mod container;
pub mod enqueue;
pub mod explain;
pub mod include;
pub mod isa;
pub mod language;
pub mod printf;
pub mod program;
pub mod protocol;
pub mod spirv;
pub mod text;

/// The bytes of a value, as the protocol, the cache and saved binaries hold it.
pub fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    encode_after(Vec::new(), value)
}

/// Adds the bytes of a value to `start`.
pub fn encode_after(start: Vec<u8>, value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_extend(value, start).expect("plain data always encodes")
}

/// The inverse of [`encode`].
pub fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
