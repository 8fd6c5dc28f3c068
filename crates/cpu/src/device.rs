//! The device, or a share of its cores.

use std::any::Any;
use std::sync::Arc;

use ferrule_binary::code::Target;
use ferrule_binary::isa::Isa;
use ferrule_kmd::Clock;
use ferrule_runtime::device::{
    Allocation, Device, DeviceInfo, DeviceKernel, OpenDevice, Placement, Stream,
};
use ferrule_runtime::executable::Executable;
use ferrule_runtime::process::PerProcess;
use ferrule_runtime::{Result, error};

use crate::kernel::CpuKernel;
use crate::pool::Pool;
use crate::stream::CpuStream;
use crate::topology::{self, Topology};
use crate::{host, memory, sync};

#[derive(Clone)]
pub struct Cpu(Arc<Shared>);

struct Shared {
    info: DeviceInfo,
    clock: Arc<dyn Clock>,
    pool: PerProcess<Arc<Pool>>,
}

impl Cpu {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self::with_info(host::describe(clock.resolution()), clock)
    }

    fn with_info(info: DeviceInfo, clock: Arc<dyn Clock>) -> Self {
        Self(Arc::new(Shared { info, clock, pool: PerProcess::new() }))
    }

    pub(crate) fn pool(&self) -> &Arc<Pool> {
        self.0.pool.get(|| {
            let topology = Topology::read(topology::SYSTEM.as_ref(), &host::cores());
            Pool::new(self.0.info.compute_units, topology, sync::current_core)
        })
    }

    fn isa(&self) -> Isa {
        match self.0.info.target {
            Target::Cpu(isa) => isa,
            Target::Nvidia { .. } | Target::Cuda(_) => unreachable!("the host is a CPU"),
        }
    }
}

// SAFETY: the description is fixed, and kernels run on the process's own threads.
unsafe impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn now(&self) -> Result<u64> {
        self.0.clock.now().map_err(|cause| error!(CL_OUT_OF_RESOURCES, "the clock failed: {cause}"))
    }

    fn open(&self) -> Result<Arc<dyn OpenDevice>> {
        Ok(Arc::new(self.clone()))
    }

    fn partition(&self, units: &[u32]) -> Result<Vec<Arc<dyn Device>>> {
        let part = |&compute_units: &u32| -> Arc<dyn Device> {
            let info = DeviceInfo { compute_units, ..self.0.info.clone() };
            Arc::new(Self::with_info(info, self.0.clock.clone()))
        };
        Ok(units.iter().map(part).collect())
    }
}

// SAFETY: each allocation is host memory of its own, of at least the size.
unsafe impl OpenDevice for Cpu {
    fn allocate(&self, size: usize, _: Placement) -> Result<Box<dyn Allocation>> {
        memory::allocate(size)
    }

    fn import(&self, _: &dyn Allocation) -> Result<Box<dyn Any + Send + Sync>> {
        Ok(Box::new(()))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CpuStream::new(self.clone())))
    }

    fn load_kernel(
        &self,
        executable: &Arc<Executable>,
        index: usize,
    ) -> Result<Arc<dyn DeviceKernel>> {
        Ok(Arc::new(CpuKernel::new(executable.clone(), index, self.isa(), &self.0.info)))
    }
}
