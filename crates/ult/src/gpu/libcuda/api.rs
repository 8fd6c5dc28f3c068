//! The functions that the mock exports. All are in CUDA 12.2.

#![allow(non_snake_case)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::CUstreamCaptureMode::*;
use cudarc::driver::sys::*;
use ferrule_binary::code::nvidia::{ENTRY, PtxTarget};

use super::Card;
use super::driver::*;
use crate::gpu::memory::Memory;
use crate::gpu::ptx::Program;

type Outcome<T = ()> = Result<T, CUresult>;

const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
const MAX_GRID: [u32; 3] = [0x7fff_ffff, 0xffff, 0xffff];
/// A node's handle is its graph's, and then its index.
const NODE_BITS: u32 = 24;

thread_local! {
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static CAPTURE_MODE: Cell<CUstreamCaptureMode> = const { Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

pub fn is_thread_untouched() -> bool {
    CONTEXTS.with_borrow(Vec::is_empty) && CAPTURE_MODE.get() == CU_STREAM_CAPTURE_MODE_GLOBAL
}

/// The driver, during a call that needs a current context.
struct Call(std::sync::MutexGuard<'static, Driver>, usize);

impl Call {
    /// For a call that frees, which works after a fault too.
    fn freeing() -> Self {
        assert_eq!(CAPTURE_MODE.get(), CU_STREAM_CAPTURE_MODE_RELAXED, "the call spoils captures");
        Self(driver(), CONTEXTS.with_borrow(|stack| *stack.last().expect("a current context")))
    }

    fn asking() -> Outcome<Self> {
        let mut call = Self::freeing();
        if call.context().has_faulted { Err(CUDA_ERROR_ILLEGAL_ADDRESS) } else { Ok(call) }
    }

    /// For a call that takes memory, which a test can make fail.
    fn making() -> Outcome<Self> {
        let mut call = Self::asking()?;
        count_call(call.gpu()).map(|()| call)
    }

    fn context(&mut self) -> &mut Context {
        self.0.contexts.get_mut(&self.1).expect("the context is live")
    }

    fn gpu(&mut self) -> &mut Gpu {
        let index = self.context().gpu;
        &mut self.0.gpus[index]
    }

    fn add<T>(&mut self, object: Object) -> *mut T {
        let handle = self.0.new_handle();
        self.context().objects.insert(handle, object);
        handle as *mut T
    }

    fn get<T>(&mut self, handle: *mut T) -> &mut Object {
        self.context().objects.get_mut(&(handle as usize)).expect("the object is the context's")
    }

    fn event(&mut self, handle: CUevent) -> (bool, &mut Option<Mark>) {
        let Object::Event { is_timed, mark } = self.get(handle) else { panic!("it is no event") };
        (*is_timed, mark)
    }

    fn graph<T>(&mut self, handle: *mut T) -> &mut Vec<Launch> {
        let Object::Graph(launches) = self.get(handle) else { panic!("it is no graph") };
        launches
    }

    fn push(&mut self, stream: CUstream, command: Command) {
        self.context().stream(stream as usize).push_back(command);
    }

    fn allocate(&mut self, bytes: usize, is_video: bool) -> u64 {
        let (bytes, memory) = (bytes as u64, Memory::new(bytes as u64, is_video));
        let address = if is_video { self.0.new_video_address(bytes) } else { memory.start as u64 };
        self.0.space.map(address, memory);
        self.context().objects.insert(address as usize, Object::Memory { bytes, is_video });
        address
    }

    fn copy(&mut self, stream: CUstream, rows: Vec<(u64, u64, usize)>) {
        for &(from, to, bytes) in &rows {
            let [from, to] = [from, to].map(|address| {
                let place =
                    self.0.space.resolve(address, bytes).ok().expect("the memory is pinned");
                place as u64 == address
            });
            assert!(!(from && to), "a copy within the host waits for the stream");
            assert!(from || to || rows.len() == 1, "rows within a GPU may be refused");
        }
        self.push(stream, Command::Copy(rows));
    }

    /// # Safety
    /// The description is valid.
    unsafe fn launch(&mut self, it: &CUDA_KERNEL_NODE_PARAMS) -> Outcome<Launch> {
        let (grid, block) =
            ([it.gridDimX, it.gridDimY, it.gridDimZ], [it.blockDimX, it.blockDimY, it.blockDimZ]);
        let (handle, shared_bytes) = (it.func as usize, it.sharedMemBytes);
        let function = self.context().function(handle);
        let fits = (0..3).all(|axis| (1..=MAX_GRID[axis]).contains(&grid[axis]))
            && (1..=function.max_threads).contains(&block.iter().product())
            && shared_bytes <= function.max_dynamic_bytes;
        // SAFETY: the kernel has one parameter.
        let parameter = unsafe {
            std::slice::from_raw_parts((*it.kernelParams).cast(), function.parameter_bytes)
        };
        let launch =
            Launch { function: handle, grid, block, shared_bytes, parameter: parameter.to_vec() };
        fits.then_some(launch).ok_or(CUDA_ERROR_INVALID_VALUE)
    }
}

fn count_call(gpu: &mut Gpu) -> Outcome {
    let fails = gpu.failing_call == gpu.statistics.calls;
    gpu.statistics.calls += 1;
    if fails { Err(CUDA_ERROR_OUT_OF_MEMORY) } else { Ok(()) }
}

fn free(handle: usize) {
    let mut call = Call::freeing();
    let has_faulted = call.context().has_faulted;
    match call.context().objects.remove(&handle).expect("the object is the context's") {
        Object::Memory { .. } => call.0.space.unmap(handle as u64),
        // A clock's event may be left.
        Object::Stream(commands) => {
            assert!(has_faulted || commands.iter().all(|it| matches!(it, Command::Reach(_))));
        }
        _ => {}
    }
}

fn card(device: CUdevice) -> Card {
    driver().gpus[device as usize].card
}

fn new_context(device: CUdevice, is_primary: bool) -> Outcome<CUcontext> {
    let (mut driver, gpu) = (driver(), device as usize);
    count_call(&mut driver.gpus[gpu])?;
    assert!(
        is_primary || driver.gpus[gpu].card.compute_mode == 0,
        "CUDA code would get no context"
    );
    driver.gpus[gpu].statistics.contexts += u64::from(!is_primary);
    let handle = driver.new_handle();
    driver
        .contexts
        .insert(handle, Context { gpu, has_faulted: false, objects: Default::default() });
    Ok(handle as CUcontext)
}

fn end_context(is_meant: impl Fn(usize, &Context) -> bool) {
    let mut driver = driver();
    let ended = driver.contexts.extract_if(.., |handle, context| is_meant(*handle, context)).next();
    assert!(ended.expect("the context is live").1.objects.is_empty(), "objects are left");
}

/// The error is the assembler's log.
fn assemble(text: &str, gpu: &Gpu) -> Result<Function, &'static str> {
    let number_after = |start: &str| {
        let rest = text.split_once(start)?.1.trim_start();
        let digits = rest.split(|it: char| !it.is_ascii_digit() && it != '.').next()?;
        digits.replace('.', "").parse::<u32>().ok()
    };
    let sm = number_after(".target sm_").expect("a target");
    if number_after(".version") > PtxTarget::version_for_cuda(gpu.version as u32) {
        return Err("the version of PTX is too new");
    } else if sm > gpu.card.capability as u32 || (sm < 80 && text.contains("redux.sync")) {
        return Err("the GPU is too old");
    } else if text.contains("unknown.instruction") {
        return Err("an instruction is unknown");
    }
    let program = Arc::new(Program::parse(text));
    Ok(Function {
        parameter_bytes: number_after("_param_0[").expect("a parameter") as usize,
        max_threads: number_after(".maxntid").unwrap_or(1024),
        max_dynamic_bytes: DEFAULT_SHARED_BYTES - program.static_shared_bytes as u32,
        program,
    })
}

fn attribute(card: Card, name: CUdevice_attribute) -> i32 {
    use CUdevice_attribute::*;
    match name {
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => card.capability / 10,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => card.capability % 10,
        CU_DEVICE_ATTRIBUTE_COMPUTE_MODE => card.compute_mode,
        CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => card.bus,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => card.max_shared_bytes,
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => SM_COUNT as i32,
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR
        | CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X
        | CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => 1024,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => 64,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0] as i32,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y | CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => {
            MAX_GRID[1] as i32
        }
        CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => 16,
        CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => 65536,
        CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => 4 << 20,
        CU_DEVICE_ATTRIBUTE_CLOCK_RATE => 1_590_000,
        CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => 3,
        _ => 0,
    }
}

/// Defines the functions, checks their types against the bindings', and lists them.
macro_rules! export {
    ($(fn $name:ident($($parameter:tt: $type:ty),* $(,)?) $body:block)*) => {
        $(
            #[allow(unused_unsafe, clippy::redundant_closure_call)]
            unsafe extern "C" fn $name($($parameter: $type),*) -> CUresult {
                const _: unsafe fn($($type),*) -> CUresult = cudarc::driver::sys::$name;
                // SAFETY: the caller passes valid pointers, as libcuda requires.
                (|| -> Outcome { unsafe { $body }; Ok(()) })().err().unwrap_or(CUDA_SUCCESS)
            }
        )*

        pub fn functions() -> impl Iterator<Item = (&'static str, *const ())> {
            [$((stringify!($name), $name as *const ())),*].into_iter()
        }
    };
}

export! {
    fn cuGetErrorString(status: CUresult, text: *mut *const c_char) {
        *text = match status {
            CUDA_ERROR_ILLEGAL_ADDRESS => c"an illegal memory access was encountered".as_ptr(),
            CUDA_ERROR_NO_DEVICE => c"no CUDA-capable device is detected".as_ptr(),
            _ => std::ptr::null(),
        }
    }
    fn cuDriverGetVersion(version: *mut i32) { *version = LISTED.with_borrow(|it| it.version) }
    fn cuInit(_: u32) {
        LISTED.with_borrow_mut(|listed| listed.is_started = true);
        LISTED.with_borrow(|listed| listed.gpus.first().copied()).ok_or(CUDA_ERROR_NO_DEVICE)?
    }
    fn cuDeviceGetCount(count: *mut i32) { *count = LISTED.with_borrow(|it| it.gpus.len()) as i32 }
    fn cuDeviceGet(device: *mut CUdevice, index: i32) {
        *device = LISTED.with_borrow(|listed| listed.gpus[index as usize]) as CUdevice
    }
    fn cuDeviceGetName(name: *mut c_char, room: i32, device: CUdevice) {
        let text = format!("{}\0", card(device).name);
        name.copy_from(text.as_ptr().cast(), text.len().min(room as usize))
    }
    fn cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice) {
        (*uuid).bytes = [card(device).bus as c_char; 16]
    }
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice) {
        *bytes = card(device).video_bytes as usize
    }
    fn cuDeviceGetAttribute(value: *mut i32, name: CUdevice_attribute, device: CUdevice) {
        *value = attribute(card(device), name)
    }

    fn cuCtxCreate_v2(context: *mut CUcontext, _: u32, device: CUdevice) {
        *context = new_context(device, false)?;
        cuCtxPushCurrent_v2(*context)
    }
    fn cuCtxDestroy_v2(context: CUcontext) { end_context(|handle, _| handle == context as usize) }
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice) {
        *context = new_context(device, true)?
    }
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice) {
        end_context(|_, context| context.gpu == device as usize)
    }
    fn cuCtxPushCurrent_v2(context: CUcontext) {
        CONTEXTS.with_borrow_mut(|stack| stack.push(context as usize))
    }
    fn cuCtxPopCurrent_v2(context: *mut CUcontext) {
        *context = CONTEXTS.with_borrow_mut(Vec::pop).expect("a current context") as CUcontext
    }
    fn cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode) {
        *mode = CAPTURE_MODE.replace(*mode)
    }

    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize) {
        let mut call = Call::making()?;
        let (gpu, mut used) = (call.context().gpu, bytes as u64);
        for object in call.0.objects(gpu) {
            used += if let Object::Memory { bytes, is_video: true } = object { *bytes } else { 0 };
        }
        (used <= call.gpu().card.video_bytes).then_some(()).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        *address = call.allocate(bytes, true)
    }
    fn cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: u32) {
        assert_eq!(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
        *address = Call::making()?.allocate(bytes, false) as *mut c_void
    }
    fn cuMemFree_v2(address: CUdeviceptr) { free(address as usize) }
    fn cuMemFreeHost(address: *mut c_void) { free(address as usize) }
    fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream) {
        Call::making()?.copy(stream, vec![(from, to, bytes)])
    }
    fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream) {
        let it = &*copy;
        let fits = |pitch| (it.WidthInBytes..1 << 31).contains(&pitch);
        assert!(fits(it.srcPitch) && fits(it.dstPitch), "{it:?}");
        let row = |y| {
            let (from, to) = ((y * it.srcPitch) as u64, (y * it.dstPitch) as u64);
            (it.srcDevice + from, it.dstDevice + to, it.WidthInBytes)
        };
        Call::making()?.copy(stream, (0..it.Height).map(row).collect())
    }

    fn cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: u32, options: *mut CUjit_option,
        values: *mut *mut c_void,
    ) {
        let mut call = Call::making()?;
        let function = assemble(CStr::from_ptr(image.cast()).to_str().expect("text"), call.gpu());
        let function = function.map_err(|log| {
            assert!(count == 2 && *options == CUjit_option::CU_JIT_ERROR_LOG_BUFFER);
            (*values).copy_from(log.as_ptr().cast(), log.len().min(*values.add(1) as usize));
            CUDA_ERROR_INVALID_PTX
        })?;
        *module = call.add(Object::Module(function))
    }
    fn cuModuleUnload(module: CUmodule) { free(module as usize) }
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char) {
        assert_eq!(CStr::from_ptr(name).to_str(), Ok(ENTRY));
        Call::making()?.context().function(module as usize);
        *function = module.cast()
    }
    fn cuFuncGetAttribute(value: *mut i32, name: CUfunction_attribute, function: CUfunction) {
        let bytes = Call::asking()?.context().function(function as usize).program.static_shared_bytes;
        *value = match name {
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => bytes as i32,
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS => REGISTERS as i32,
            _ => panic!("unknown: {name:?}"),
        }
    }
    fn cuFuncSetAttribute(function: CUfunction, name: CUfunction_attribute, value: i32) {
        assert_eq!(name, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
        let mut call = Call::asking()?;
        let most = call.gpu().card.max_shared_bytes;
        let function = call.context().function(function as usize);
        assert!(value + function.program.static_shared_bytes as i32 <= most);
        function.max_dynamic_bytes = value as u32
    }
    fn cuLaunchKernel(
        func: CUfunction, gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32,
        blockDimY: u32, blockDimZ: u32, sharedMemBytes: u32, stream: CUstream,
        kernelParams: *mut *mut c_void, extra: *mut *mut c_void,
    ) {
        let mut call = Call::making()?;
        let launch = call.launch(&CUDA_KERNEL_NODE_PARAMS {
            func, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes,
            kernelParams, extra, ..std::mem::zeroed()
        })?;
        call.push(stream, Command::Launch(launch, None))
    }

    fn cuStreamCreate(stream: *mut CUstream, flags: u32) {
        assert_eq!(flags, CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        *stream = Call::making()?.add(Object::Stream(Default::default()))
    }
    fn cuStreamDestroy_v2(stream: CUstream) { free(stream as usize) }
    fn cuStreamSynchronize(stream: CUstream) {
        while !Call::asking()?.context().stream(stream as usize).is_empty() {
            std::thread::sleep(std::time::Duration::from_micros(50));
        }
    }
    fn cuStreamQuery(stream: CUstream) {
        let is_idle = Call::asking()?.context().stream(stream as usize).is_empty();
        is_idle.then_some(()).ok_or(CUDA_ERROR_NOT_READY).inspect_err(|_| std::thread::yield_now())?
    }
    fn cuStreamWriteValue32_v2(stream: CUstream, address: CUdeviceptr, value: u32, flags: u32) {
        assert_eq!(flags, 0, "the write may pass earlier ones");
        Call::making()?.push(stream, Command::Write(address, value))
    }
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, _: u32) {
        let mut call = Call::making()?;
        let mark = call.event(event).1.clone().expect("the event was recorded");
        call.push(stream, Command::Await(mark))
    }
    fn cuEventCreate(event: *mut CUevent, flags: u32) {
        let is_timed = flags & CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 == 0;
        *event = Call::making()?.add(Object::Event { is_timed, mark: None })
    }
    fn cuEventDestroy_v2(event: CUevent) { free(event as usize) }
    fn cuEventRecord(event: CUevent, stream: CUstream) {
        let mut call = Call::making()?;
        let mark = call.event(event).1.insert(Mark::default()).clone();
        call.push(stream, Command::Reach(mark))
    }
    fn cuEventQuery(event: CUevent) {
        let mark = Call::asking()?.event(event).1.clone().expect("the event was recorded");
        // A thread that spins would keep the mock's own from its lock.
        mark.get().ok_or(CUDA_ERROR_NOT_READY).inspect_err(|_| std::thread::yield_now())?
    }
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent) {
        let mut call = Call::asking()?;
        let [start, end] = [start, end].map(|event| {
            let (is_timed, mark) = call.event(event);
            *mark.as_ref().and_then(|it| it.get()).filter(|_| is_timed).expect("it has a time")
        });
        *milliseconds = end.checked_sub(start).expect("the start comes first") as f32 / 1e6
    }

    fn cuGraphCreate(graph: *mut CUgraph, _: u32) {
        *graph = Call::making()?.add(Object::Graph(Vec::new()))
    }
    fn cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, before: *const CUgraphNode, count: usize,
        description: *const CUDA_KERNEL_NODE_PARAMS,
    ) {
        let mut call = Call::making()?;
        let launch = call.launch(&*description)?;
        let launches = call.graph(graph);
        let new = (graph as usize) << NODE_BITS | launches.len();
        let follows_last =
            count == usize::from(!launches.is_empty()) && (count == 0 || *before as usize == new - 1);
        assert!(follows_last, "the node may run beside the one before");
        launches.push(launch);
        *node = new as CUgraphNode
    }
    fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, _: u64) {
        let mut call = Call::making()?;
        let launches = call.graph(graph).clone();
        *executable = call.add(Object::Graph(launches))
    }
    fn cuGraphExecKernelNodeSetParams_v2(
        executable: CUgraphExec, node: CUgraphNode, description: *const CUDA_KERNEL_NODE_PARAMS,
    ) {
        let mut call = Call::making()?;
        let launch = call.launch(&*description)?;
        let (graph, index) = (node as usize >> NODE_BITS, node as usize % (1 << NODE_BITS));
        let first = call.graph(graph as CUgraph)[index].function;
        let last = std::mem::replace(&mut call.graph(executable)[index], launch).function;
        // libcuda may look at the code that it replaces.
        [first, last].into_iter().for_each(|function| _ = call.context().function(function))
    }
    fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream) {
        let mut call = Call::making()?;
        call.gpu().statistics.graph_launches += 1;
        for launch in call.graph(executable).clone() {
            call.push(stream, Command::Launch(launch, None));
        }
    }
    fn cuGraphDestroy(graph: CUgraph) { free(graph as usize) }
    fn cuGraphExecDestroy(executable: CUgraphExec) { free(executable as usize) }
}
