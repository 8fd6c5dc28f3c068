//! Loads libcuda, and asks it for its GPUs and their limits.

use std::ffi::CStr;
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUcomputemode, CUdevice, CUdevice_attribute};
use ferrule_binary::code::Target;
use ferrule_binary::code::nvidia::PtxTarget;
use ferrule_hw::Multiprocessor;
use ferrule_kmd::Clock;
use ferrule_runtime::device::{Device, PciAddress};
use ferrule_runtime::process::{asynchronous_signals, generation, with_signals_blocked};
use ferrule_runtime::settings::settings;

use super::call::Status;
use super::context::Card;
use super::session::Session;
use crate::common::chip::Chip;
use crate::common::device::NvidiaDevice;

/// libcuda has 8 hardware queues, of which the transfers and the clock take 3.
const STREAMS: u32 = 4;

/// What libcuda promises of events.
const TIMER_RESOLUTION_NS: u64 = 500;

pub struct Gpu {
    pub name: String,
    pub pci: PciAddress,
    device: CUdevice,
    ptx_version: u32,
}

/// The error says why libcuda cannot be used.
pub fn list() -> Result<Vec<Gpu>, String> {
    // SAFETY: the library's initialisers are those that any CUDA program runs.
    if !unsafe { sys::is_culib_present() } {
        return Err("libcuda.so.1 cannot be loaded".into());
    }
    // SAFETY: every release has this function, which works before `cuInit`.
    let version = unsafe { cuda_value!(cuDriverGetVersion()) }.map_err(|it| it.to_string())?;
    let ptx_version = PtxTarget::version_for_cuda(version as u32);
    let ptx_version = ptx_version.ok_or("libcuda is older than release 535")?;
    // SAFETY: the calls take plain numbers.
    let find = || unsafe {
        cuda!(cuInit(0))?;
        let devices =
            (0..cuda_value!(cuDeviceGetCount())?).map(|index| cuda_value!(cuDeviceGet(index)));
        devices.map(|device| Gpu::new(device?, ptx_version)).collect::<Status<_>>()
    };
    // The threads that libcuda starts must take none of the application's signals.
    with_signals_blocked(&asynchronous_signals(), find).map_err(|failure| failure.to_string())
}

fn attribute(device: CUdevice, name: CUdevice_attribute) -> Status<u32> {
    // SAFETY: the call takes plain numbers.
    unsafe { cuda_value!(cuDeviceGetAttribute(name, device)) }.map(|value| value as u32)
}

impl Gpu {
    fn new(device: CUdevice, ptx_version: u32) -> Status<Self> {
        let mut name = [0_u8; 256];
        // SAFETY: the name has room for one more byte.
        unsafe { cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device)) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        let pci = PciAddress {
            domain: attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            bus: attribute(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            device: attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            function: 0,
        };
        Ok(Self { name, pci, device, ptx_version })
    }

    /// The error says why the GPU cannot be driven.
    pub fn device(
        &self,
        clock: &Arc<dyn Clock>,
        is_under_wsl: bool,
    ) -> Result<Arc<dyn Device>, String> {
        let card = self.describe(is_under_wsl).map_err(|failure| failure.to_string())??;
        let (chip, own_clock) = (card.chip.clone(), clock.clone());
        let open = move || Session::open(&card, &own_clock);
        Ok(Arc::new(NvidiaDevice::new(&chip, clock.clone(), open)))
    }

    fn describe(&self, is_under_wsl: bool) -> Status<Result<Card, &'static str>> {
        let (device, get) = (self.device, |name| attribute(self.device, name));
        let capability = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let level = capability.min(settings().gpu_level.unwrap_or(capability));
        let Some(target) = PtxTarget::best(level, self.ptx_version) else {
            return Ok(Err("it is older than Turing"));
        };
        let mode = get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?;
        if mode == CUcomputemode::CU_COMPUTEMODE_PROHIBITED as u32 {
            return Ok(Err("its compute mode is prohibited"));
        }
        // SAFETY: the calls take plain numbers.
        let (uuid, video_bytes) = unsafe {
            (cuda_value!(cuDeviceGetUuid_v2(device))?, cuda_value!(cuDeviceTotalMem_v2(device))?)
        };
        let chip = Chip {
            name: self.name.clone(),
            uuid: uuid.bytes.map(|byte| byte.to_ne_bytes()[0]),
            pci: self.pci,
            capability,
            target: Target::Cuda(target),
            sm_count: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            multiprocessor: Multiprocessor {
                warps: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?
                    / ferrule_hw::WARP_SIZE,
                blocks: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
                registers: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
            },
            max_block: [
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            max_grid: [
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            max_shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            video_bytes: video_bytes as u64,
            l2_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
            clock_mhz: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
            timer_resolution_ns: TIMER_RESOLUTION_NS,
            streams: STREAMS,
            copy_engines: get(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?,
            has_error_correction: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
            has_watchdog: get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            is_integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        };
        let is_exclusive = mode != CUcomputemode::CU_COMPUTEMODE_DEFAULT as u32;
        Ok(Ok(Card { device, chip, is_exclusive, is_under_wsl, generation: generation() }))
    }
}
