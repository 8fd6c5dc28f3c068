//! Encodes and decodes GPU methods, ring entries and launch descriptors.
//!
//! Names and bit positions follow NVIDIA's published class headers for Hopper, which each item cites.

#![no_std]

#[macro_use]
mod layout;

pub mod bank;
pub mod compute;
pub mod copy;
pub mod hopper;
pub mod host;
pub mod method;
pub mod qmd;
pub mod ring;

pub use layout::{Layout, Shifted, UpperFirst};
pub use method::Method;

#[cfg(test)]
mod tests;
