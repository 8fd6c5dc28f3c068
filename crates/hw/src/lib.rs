//! Encodes and decodes GPU methods, ring entries and launch descriptors.
//!
//! Names and bit positions follow NVIDIA's published class headers for Hopper, and [`headers`] checks
//! them. A [`Generation`] holds a GPU's limits and class numbers.

#![no_std]

#[macro_use]
mod layout;

pub mod bank;
pub mod compute;
pub mod copy;
mod generation;
pub mod headers;
pub mod host;
pub mod method;
mod multiprocessor;
pub mod qmd;
pub mod ring;

pub use generation::{Generation, HOPPER};
pub use layout::{Layout, Shifted, UpperFirst};
pub use method::Method;
pub use multiprocessor::{CACHE_LINE_BYTES, Multiprocessor, WARP_SIZE};

#[cfg(test)]
mod tests;
