//! AArch64.

mod call;
pub mod streaming;

pub use self::call::{call_groups, publish_code};
use super::processor::{CpuInfo, Processor};

pub fn describe_processor() -> Processor {
    let info = CpuInfo::read();
    let number = |name| u32::from_str_radix(info.field(name)?.trim_start_matches("0x"), 16).ok();
    let [implementer, part] = ["CPU implementer", "CPU part"].map(|name| number(name).unwrap_or(0));
    let (vendor, vendor_id) = match implementer {
        0x41 => ("Arm", 0x13b5),
        0x46 => ("Fujitsu", 0x10cf),
        0x4e => ("NVIDIA", 0x10de),
        0x51 => ("Qualcomm", 0x17cb),
        0x61 => ("Apple", 0x106b),
        0xc0 => ("Ampere", 0x1def),
        _ => ("unknown", 0),
    };
    let name = match (implementer, part) {
        (0x41, 0xd0c) => "Neoverse N1".into(),
        (0x41, 0xd40) => "Neoverse V1".into(),
        (0x41, 0xd49) => "Neoverse N2".into(),
        (0x41, 0xd4f) => "Neoverse V2".into(),
        _ => format!("AArch64 processor {part:#05x}"),
    };
    let kilohertz =
        std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    Processor {
        name,
        vendor: vendor.into(),
        vendor_id,
        clock_mhz: kilohertz.ok().and_then(|it| it.trim().parse::<u32>().ok()).unwrap_or(0) / 1000,
        signature: implementer << 24 | part << 4,
    }
}
