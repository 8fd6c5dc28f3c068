//! Which processor the host has.

use std::fs::File;
use std::io::Read;

pub struct Processor {
    pub name: String,
    pub vendor: String,
    /// The vendor's number on PCI, or 0.
    pub vendor_id: u32,
    pub clock_mhz: u32,
    /// Tells one model from another.
    pub signature: u32,
}

/// What Linux says of the first processor. It makes each entry on demand, so reading all is slow on a
/// large machine.
pub struct CpuInfo(String);

impl CpuInfo {
    pub fn read() -> Self {
        let mut text = String::with_capacity(1024);
        _ = File::open("/proc/cpuinfo").and_then(|file| file.take(1024).read_to_string(&mut text));
        Self(text)
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        let mut pairs = self.0.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|pair| pair.0.trim() == name).map(|pair| pair.1.trim())
    }
}
