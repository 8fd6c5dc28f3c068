//! What the machine offers to this process.

mod cgroup;

use std::collections::BTreeSet;

use ferrule_binary::abi::MAX_GROUP_SIZE;
use ferrule_binary::code::Target;
use ferrule_binary::isa::Isa;
use ferrule_runtime::device::{DeviceInfo, DeviceKind};
use ferrule_runtime::process::{Cores, page_bytes};
use ferrule_runtime::settings::settings;

use self::cgroup::Cgroups;
use crate::{arch, topology};

pub fn describe(timer_resolution: u64) -> DeviceInfo {
    let processor = arch::describe_processor();
    let mut uuid = *b"Ferrule CPU\0\0\0\0\0";
    uuid[12..].copy_from_slice(&processor.signature.to_le_bytes());
    let groups = Cgroups::of_process();
    let (isa, threads, memory) = (isa(), threads(&groups), memory(&groups));
    let lanes = isa.vector_bytes() / 4;
    DeviceInfo {
        kind: DeviceKind::Cpu,
        name: processor.name,
        vendor: processor.vendor,
        vendor_id: processor.vendor_id,
        uuid,
        target: Target::Cpu(isa),
        capabilities: crate::capabilities().into(),
        compute_units: threads,
        clock_mhz: processor.clock_mhz,
        global_memory: memory,
        max_allocation: (memory / 2) & !0xf_ffff,
        cache_size: topology::cache_bytes(topology::SYSTEM.as_ref(), &cores(), threads),
        cache_line: 64,
        local_memory: 256 << 10,
        dedicated_local_memory: false,
        uses_host_memory: true,
        error_correction: false,
        max_item_sizes: [MAX_GROUP_SIZE; 3],
        max_groups: [u32::MAX; 3],
        vector_bytes: isa.vector_bytes(),
        preferred_group_multiple: lanes,
        timer_resolution,
        native_kernels: true,
        prints_directly: true,
        checks_kernels: settings().check.is_some(),
        starts_with_quick_code: settings().cpu_quick,
        partitionable: true,
        shared_atomics: true,
        concurrent_streams: threads.clamp(4, 64),
        pci: None,
        vendor_answers: Vec::new(),
    }
}

/// The host's instruction set, or the smaller one that the user asks for.
fn isa() -> Isa {
    let host = Isa::host();
    settings().cpu_level.filter(|&asked| host.includes(asked)).unwrap_or(host)
}

fn threads(groups: &Cgroups) -> u32 {
    let limits = [groups.cores(), settings().cpu_threads.map(u64::from)].into_iter().flatten();
    limits.fold(Cores::of_process().count().max(1).into(), u64::min) as u32
}

fn memory(groups: &Cgroups) -> u64 {
    let installed = system_value(libc::_SC_PHYS_PAGES) * page_bytes() as u64;
    let asked = settings().cpu_memory.map(|mebibytes| mebibytes.saturating_mul(1 << 20));
    [groups.memory(), asked].into_iter().flatten().fold(installed, u64::min)
}

/// The cores that the process may use.
pub fn cores() -> BTreeSet<usize> {
    Cores::of_process().iter().collect()
}

fn system_value(name: i32) -> u64 {
    // SAFETY: `sysconf` takes any name.
    unsafe { libc::sysconf(name) }.max(0) as u64
}
