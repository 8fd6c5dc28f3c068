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

impl Processor {
    pub fn describe() -> Self {
        let text = first_processor();
        let field = |name| {
            let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
            pairs.find(|pair| pair.0.trim() == name).map(|pair| pair.1.trim())
        };
        let vendor = field("vendor_id").unwrap_or("unknown");
        Self {
            name: field("model name").unwrap_or("x86-64 processor").to_owned(),
            vendor: vendor.to_owned(),
            vendor_id: match vendor {
                "AuthenticAMD" => 0x1022,
                "GenuineIntel" => 0x8086,
                _ => 0,
            },
            clock_mhz: field("cpu MHz").and_then(|mhz| mhz.parse::<f32>().ok()).unwrap_or(0.0)
                as u32,
            signature: std::arch::x86_64::__cpuid(1).eax,
        }
    }
}

/// Linux makes each processor's entry on demand, so reading all is slow on a large machine.
fn first_processor() -> String {
    let mut text = String::with_capacity(1024);
    let read =
        File::open("/proc/cpuinfo").and_then(|file| file.take(1024).read_to_string(&mut text));
    if read.is_ok() { text } else { String::new() }
}
