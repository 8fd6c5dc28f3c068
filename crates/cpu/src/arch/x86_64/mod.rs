//! x86-64.

mod call;
pub mod streaming;

pub use self::call::call_groups;
use super::processor::{CpuInfo, Processor};

pub fn describe_processor() -> Processor {
    let info = CpuInfo::read();
    let vendor = info.field("vendor_id").unwrap_or("unknown");
    Processor {
        name: info.field("model name").unwrap_or("x86-64 processor").to_owned(),
        vendor: vendor.to_owned(),
        vendor_id: match vendor {
            "AuthenticAMD" => 0x1022,
            "GenuineIntel" => 0x8086,
            _ => 0,
        },
        clock_mhz: info.field("cpu MHz").and_then(|mhz| mhz.parse::<f32>().ok()).unwrap_or(0.0)
            as u32,
        signature: std::arch::x86_64::__cpuid(1).eax,
    }
}

/// The caches see to it.
pub fn publish_code(_: &[u8]) {}
