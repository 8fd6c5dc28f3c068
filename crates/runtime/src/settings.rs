//! The `FERRULE_*` environment variables. They are read once, on first use.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

use ferrule_binary::code::Suspension;
use ferrule_binary::code::nvidia::PtxTarget;
use ferrule_binary::isa::{Isa, SUB_GROUP_SIZES};
use ferrule_binary::text;

use crate::device::DeviceKind;

#[derive(Debug)]
pub struct Settings {
    /// `FERRULE_LOG`: the most detailed level that is written to standard error.
    pub log: Option<tracing::Level>,
    /// `FERRULE_BUILD_OPTIONS`: options that follow the application's in every compilation.
    pub build_options: String,
    /// `FERRULE_DEVICE_NAME`: what every device reports as its name.
    pub device_name: Option<String>,
    /// `FERRULE_DEVICE_TYPE`: what every device reports as its type.
    pub device_kind: Option<DeviceKind>,
    /// `FERRULE_CPU_THREADS`: the most threads that the CPU device uses.
    pub cpu_threads: Option<u32>,
    /// `FERRULE_CPU_LEVEL`: the highest instruction set that kernels use.
    pub cpu_level: Option<Isa>,
    /// `FERRULE_CPU_SUB_GROUPS`: the size of sub-groups in kernels that require none.
    pub cpu_sub_group_size: Option<u32>,
    /// `FERRULE_CPU_QUICK`: whether a kernel's first small launches may run quickly built code.
    pub cpu_quick: bool,
    /// `FERRULE_CHECK`: kernels on the CPU check themselves, and add each fault to this file.
    pub check: Option<PathBuf>,
    /// `FERRULE_CHECK_RACES`: whether those checks include races and unwritten local memory.
    pub check_races: bool,
    /// `FERRULE_CHECK_COUNTS`: the file in which `ferrule run --check` finds the totals.
    pub check_counts: Option<PathBuf>,
    /// `FERRULE_DEBUG`: whether kernels that were built with `-g` get code for a debugger.
    pub debug: Option<bool>,
    /// `FERRULE_DUMP`: the folder in which each program is saved.
    pub dump: Option<PathBuf>,
    /// `FERRULE_PERF_MAP`: whether kernels' names are written where `perf` finds them.
    pub perf_map: bool,
    /// `FERRULE_CACHE_DIR`, or else `ferrule` in the user's cache folder.
    pub cache_folder: Option<PathBuf>,
    /// `FERRULE_CACHE_SIZE`: 0 turns the cache off.
    pub cache_mebibytes: u64,
    /// `FERRULE_COMPILER`: a `ferrulec` to use instead of the one beside the library.
    pub compiler: Option<PathBuf>,
    /// `FERRULE_COMPILER_SECONDS`: the processor time that one build may take.
    pub compiler_seconds: u64,
    /// `FERRULE_COMPILER_MEMORY`: the memory that one build may take.
    pub compiler_mebibytes: u64,
    /// `FERRULE_CPU_MEMORY`: the most MiB that the CPU device reports.
    pub cpu_memory: Option<u64>,
    /// `FERRULE_TRACE`: the file that receives a timeline.
    pub trace: Option<PathBuf>,
    /// `FERRULE_WHEEL`: whether the copy that the wheel registers with PyOpenCL offers a platform.
    pub wheel: bool,
    /// `FERRULE_GPU`: the paths by which GPUs are offered.
    pub gpu: GpuPaths,
    /// `FERRULE_GPU_LEVEL`: the latest architecture that code for libcuda may use, such as 75.
    pub gpu_level: Option<u32>,
    /// `FERRULE_GPU_MEMORY`: the most MiB that a GPU reports.
    pub gpu_memory: Option<u64>,
    /// `FERRULE_GPU_SLICE`: the microseconds after which a work-group on a GPU is suspended.
    pub gpu_slice_micros: u32,
    /// `FERRULE_SUSPEND_EVERYWHERE`: for tests, kernels on every device are suspended at every chance.
    pub suspension: Suspension,
    /// `CUDA_VISIBLE_DEVICES`. Here an empty value counts: it hides every GPU.
    pub visible_gpus: Option<String>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum GpuPaths {
    None,
    Direct,
    Cuda,
    /// The direct one where it can drive a GPU, and else libcuda.
    Either,
}

impl FromStr for GpuPaths {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match &*text.to_ascii_lowercase() {
            "direct" => Self::Direct,
            "cuda" => Self::Cuda,
            number if number.parse::<u8>()? == 0 => Self::None,
            _ => Self::Either,
        })
    }
}

pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
        log: parsed("FERRULE_LOG"),
        build_options: variable("FERRULE_BUILD_OPTIONS")
            .map(|options| text::from_bytes(options.as_encoded_bytes()))
            .unwrap_or_default(),
        device_name: parsed("FERRULE_DEVICE_NAME"),
        device_kind: parsed("FERRULE_DEVICE_TYPE"),
        cpu_threads: parsed("FERRULE_CPU_THREADS").filter(|&threads| threads > 0),
        cpu_level: parsed("FERRULE_CPU_LEVEL"),
        cpu_sub_group_size: parsed_if("FERRULE_CPU_SUB_GROUPS", |size| {
            SUB_GROUP_SIZES.contains(size)
        }),
        cpu_quick: parsed::<u8>("FERRULE_CPU_QUICK") != Some(0),
        check: path("FERRULE_CHECK"),
        check_races: parsed::<u8>("FERRULE_CHECK_RACES") != Some(0),
        check_counts: path("FERRULE_CHECK_COUNTS"),
        debug: parsed::<u8>("FERRULE_DEBUG").map(|value| value != 0),
        dump: path("FERRULE_DUMP"),
        perf_map: parsed::<u8>("FERRULE_PERF_MAP").is_some_and(|value| value != 0),
        cache_folder: path("FERRULE_CACHE_DIR").or_else(default_cache_folder),
        cache_mebibytes: parsed("FERRULE_CACHE_SIZE").unwrap_or(1024),
        compiler: path("FERRULE_COMPILER"),
        compiler_seconds: parsed("FERRULE_COMPILER_SECONDS").unwrap_or(300),
        compiler_mebibytes: parsed("FERRULE_COMPILER_MEMORY").unwrap_or(8192),
        gpu: parsed("FERRULE_GPU").unwrap_or(GpuPaths::Either),
        gpu_level: parsed_if("FERRULE_GPU_LEVEL", |&sm| {
            PtxTarget::ALL.iter().any(|it| it.sm == sm)
        }),
        gpu_memory: parsed("FERRULE_GPU_MEMORY").filter(|&mebibytes| mebibytes > 0),
        gpu_slice_micros: parsed("FERRULE_GPU_SLICE").unwrap_or(100_000).min(250_000),
        suspension: match parsed::<u8>("FERRULE_SUSPEND_EVERYWHERE") {
            None | Some(0) => Suspension::WhereNeeded,
            Some(_) => Suspension::Everywhere,
        },
        visible_gpus: std::env::var("CUDA_VISIBLE_DEVICES").ok(),
        wheel: parsed::<u8>("FERRULE_WHEEL") != Some(0),
        trace: path("FERRULE_TRACE"),
        cpu_memory: parsed("FERRULE_CPU_MEMORY").filter(|&mebibytes| mebibytes > 0),
    });
    &SETTINGS
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Made absolute, since the application may change its working folder.
fn path(name: &str) -> Option<PathBuf> {
    std::path::absolute(variable(name)?).ok()
}

fn default_cache_folder() -> Option<PathBuf> {
    let named = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(path("HOME")?.join(".cache")))?.join("ferrule"))
}

fn parsed<T: FromStr>(name: &str) -> Option<T> {
    parsed_if(name, |_| true)
}

fn parsed_if<T: FromStr>(name: &str, is_valid: impl Fn(&T) -> bool) -> Option<T> {
    let text = variable(name)?;
    let value = text.to_str().and_then(|text| text.trim().parse().ok()).filter(is_valid);
    if value.is_none() {
        let text = text.display();
        crate::process::complain(format_args!(
            "ignoring {name}={text}, which is not a valid value"
        ));
    }
    value
}
