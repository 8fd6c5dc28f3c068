//! An executable on one device of a context.

use std::sync::{Arc, OnceLock};

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::program::{Globals, KernelInfo};

use crate::Result;
use crate::context::Member;
use crate::device::{Allocation, DeviceKernel, FillOp, Op, Placement, Rows, Space};
use crate::executable::Executable;
use crate::sync::Mutex;

/// Nothing reaches the device until a kernel is needed there.
pub struct InstalledExecutable {
    pub executable: Arc<Executable>,
    kernels: Vec<OnceLock<Arc<LoadedKernel>>>,
    /// The program's variables. Locked while a kernel is loaded.
    variables: Mutex<Option<Arc<dyn Allocation>>>,
}

/// A kernel on a device, with all that its launches need alive.
pub struct LoadedKernel {
    pub kernel: Arc<dyn DeviceKernel>,
    pub executable: Arc<Executable>,
    pub index: usize,
    /// The address of the program's variables, or 0.
    pub globals: u64,
    _variables: Option<Arc<dyn Allocation>>,
}

impl LoadedKernel {
    pub fn info(&self) -> &KernelInfo {
        &self.executable.module().kernels[self.index]
    }
}

impl InstalledExecutable {
    pub fn new(executable: Arc<Executable>) -> Self {
        let kernels = executable.module().kernels.iter().map(|_| OnceLock::new()).collect();
        Self { executable, kernels, variables: Mutex::default() }
    }

    /// `member` is always the same.
    #[inline]
    pub fn loaded(&self, index: usize, member: &Member) -> Result<&Arc<LoadedKernel>> {
        self.kernels[index].get().map_or_else(|| self.load(index, member), Ok)
    }

    #[cold]
    fn load(&self, index: usize, member: &Member) -> Result<&Arc<LoadedKernel>> {
        let mut variables = self.variables.lock();
        if let Some(loaded) = self.kernels[index].get() {
            return Ok(loaded);
        }
        let globals = &self.executable.module().globals;
        if variables.is_none() && globals.size > 0 {
            *variables = Some(create_variables(globals, member)?);
        }
        let loaded = LoadedKernel {
            kernel: member.open()?.load_kernel(&self.executable, index)?,
            executable: self.executable.clone(),
            index,
            globals: variables.as_ref().map_or(0, |block| start(globals, &**block)),
            _variables: variables.clone(),
        };
        Ok(self.kernels[index].get_or_init(|| Arc::new(loaded)))
    }
}

/// Where the variables start in their allocation.
fn start(globals: &Globals, block: &dyn Allocation) -> u64 {
    block.address().next_multiple_of(globals.align.max(1).into())
}

fn create_variables(globals: &Globals, member: &Member) -> Result<Arc<dyn Allocation>> {
    let room = globals.size + u64::from(globals.align.saturating_sub(MAX_ALIGN));
    let block = member.open()?.allocate(room as usize, Placement::Device)?;
    let address = start(globals, &*block);
    let clear = FillOp {
        to: Rows::linear(Space::Device, address),
        extent: [globals.size as usize, 1, 1],
        pattern: smallvec::smallvec![0],
    };
    // SAFETY: the block has room for the variables from `address` on.
    unsafe { member.run_now(Op::Fill(clear)) }?;
    let mut initial = globals.initial.clone();
    for &offset in &globals.relocations {
        let word = initial[offset as usize..].first_chunk_mut().expect("the module is consistent");
        *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
    }
    if !initial.is_empty() {
        // SAFETY: likewise, and a consistent module has no more initial bytes than that.
        unsafe { member.upload(address, &initial) }?;
    }
    Ok(block.into())
}
