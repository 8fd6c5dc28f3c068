//! Code that libcuda has assembled and loaded, and its launches.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUjit_option::*;
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUfunc_st, CUmod_st};
use ferrule_binary::code::nvidia::{ENTRY, Grouping};
use ferrule_binary::code::{Body, Code};
use ferrule_runtime::device::LaunchBlock;
use ferrule_runtime::{Result, bail, error};
use smallvec::SmallVec;
use zerocopy::IntoBytes;

use super::call::{Handle, Status};
use super::context::{Context, Current};
use super::queue::Queue;
use crate::common::chip::Chip;
use crate::common::grid;
use crate::common::kernel::Loader;

const LOG_BYTES: usize = 4 << 10;

/// One variant of a kernel.
pub struct Program {
    function: Handle<CUfunc_st>,
    registers: u32,
    static_shared_bytes: u32,
    dynamic_shared_bytes: u32,
    grouping: Grouping,
    has_started: AtomicBool,
    module: Module,
}

struct Module {
    handle: Handle<CUmod_st>,
    context: Arc<Context>,
}

impl Module {
    fn assemble(context: &Arc<Context>, _: &Current, name: &str, ptx: &CStr) -> Result<Self> {
        let mut log = vec![0_u8; LOG_BYTES + 1];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), LOG_BYTES as *mut c_void];
        let (count, options) = (options.len() as u32, options.as_mut_ptr());
        // SAFETY: the text ends with a zero, and the log has the size that the options give.
        let loaded = unsafe {
            cuda_value!(cuModuleLoadDataEx(
                ptx.as_ptr().cast(),
                count,
                options,
                values.as_mut_ptr()
            ))
        };
        let handle = loaded.map_err(|failure| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let reason = format!("cannot load kernel '{name}': {failure}\n{log}");
            error!(CL_OUT_OF_RESOURCES, "{}", reason.trim_end())
        })?;
        Ok(Self { handle: Handle(handle), context: context.clone() })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the runtime keeps a kernel until its launches have ended.
        self.context.release(|| unsafe { cuda!(cuModuleUnload(self.handle.0)) });
    }
}

impl Loader for Context {
    type Program = Program;

    fn chip(&self) -> &Chip {
        &self.card.chip
    }

    fn load(self: &Arc<Self>, name: &str, code: Code) -> Result<Program> {
        let Body::Ptx(code) = code.body else { bail!(CL_INVALID_BINARY, "the code is not PTX") };
        let text =
            CString::new(code.text).map_err(|_| error!(CL_INVALID_BINARY, "the PTX is damaged"))?;
        let (current, entry) = (self.enter()?, CString::new(ENTRY).expect("a plain name"));
        let module = Module::assemble(self, &current, name, &text)?;
        // SAFETY: the module is live, and with it its function.
        let (function, registers, static_bytes) = unsafe {
            let function = cuda_value!(cuModuleGetFunction(module.handle.0, entry.as_ptr()))?;
            let get = |attribute| cuda_value!(cuFuncGetAttribute(attribute, function));
            let static_bytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            // A launch with more than 48 KiB must have been asked for.
            let rest = self.chip().max_shared_bytes as i32 - static_bytes;
            cuda!(cuFuncSetAttribute(
                function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                rest
            ))?;
            (Handle(function), get(CU_FUNC_ATTRIBUTE_NUM_REGS)?, static_bytes)
        };
        tracing::debug!(registers, "loaded kernel '{name}'");
        Ok(Program {
            function,
            registers: registers as u32,
            static_shared_bytes: static_bytes as u32,
            dynamic_shared_bytes: code.dynamic_shared_bytes,
            grouping: code.grouping,
            has_started: false.into(),
            module,
        })
    }

    fn shared_bytes(program: &Program, block: &LaunchBlock) -> u32 {
        program.static_shared_bytes + program.dynamic_bytes(block)
    }
}

impl Program {
    fn dynamic_bytes(&self, block: &LaunchBlock) -> u32 {
        self.dynamic_shared_bytes + block.header().dynamic_local_bytes
    }
}

/// Each program is loaded once.
impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        self.function.0 == other.function.0
    }
}

#[derive(Clone, PartialEq)]
pub struct Launch {
    program: Arc<Program>,
    grid: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
    /// The launch block and the trailer.
    parameter: SmallVec<[u8; 512]>,
}

impl Launch {
    pub fn new(program: Arc<Program>, groups: [u32; 3], block: &LaunchBlock) -> Self {
        let (chip, threads) = (program.module.context.chip(), block.header().local_size);
        let per_sm =
            chip.multiprocessor.resident_blocks(threads.iter().product(), program.registers);
        let (grid, trailer) = grid::plan(
            groups,
            program.grouping,
            per_sm.max(1) * chip.sm_count,
            &program.module.context.direction,
        );
        let mut parameter = SmallVec::from_slice(block.bytes());
        parameter.extend_from_slice(trailer.as_bytes());
        Self { shared_bytes: program.dynamic_bytes(block), program, grid, threads, parameter }
    }

    /// A program's first launch may need more private memory than the GPU has left. Later ones need none.
    pub fn has_precedent(&self) -> bool {
        self.program.has_started.load(Ordering::Relaxed)
    }

    /// The description is valid during `action`. libcuda copies the parameter.
    pub fn describe<T>(&self, action: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> T) -> T {
        let mut parameters = [self.parameter.as_ptr().cast_mut().cast()];
        action(&CUDA_KERNEL_NODE_PARAMS {
            func: self.program.function.0,
            gridDimX: self.grid[0],
            gridDimY: self.grid[1],
            gridDimZ: self.grid[2],
            blockDimX: self.threads[0],
            blockDimY: self.threads[1],
            blockDimZ: self.threads[2],
            sharedMemBytes: self.shared_bytes,
            kernelParams: parameters.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        })
    }

    /// # Safety
    /// The memory that the kernel uses stays valid until it has ended.
    pub unsafe fn start(&self, _: &Current, queue: &Queue) -> Status {
        let ([across, down, deep], [x, y, z]) = (self.grid, self.threads);
        // SAFETY: the parameter has the size that the code declares, and the caller vouches for the rest.
        self.describe(|it| unsafe {
            let (function, bytes, queue) = (it.func, it.sharedMemBytes, queue.handle());
            cuda!(cuLaunchKernel(
                function,
                across,
                down,
                deep,
                x,
                y,
                z,
                bytes,
                queue,
                it.kernelParams,
                it.extra
            ))
        })?;
        self.program.has_started.store(true, Ordering::Relaxed);
        Ok(())
    }
}
