//! Drives the C entry points for tests. Every helper panics on an error unless its name says `try`.

// The driver checks the handles that it gets.
#![allow(clippy::not_unsafe_ptr_arg_deref)]

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use ferrule::api::*;
use ferrule_binary::code::{Target, Variant};
use ferrule_binary::container::{self, Saved};
use ferrule_binary::program::{KernelInfo, Module};
use ferrule_binary::protocol::Listing;
use ferrule_runtime::compiler::compiler;
use ferrule_runtime::executable::Executable;

/// Calls an entry point that returns an error code, and gives that code.
#[macro_export]
macro_rules! code {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        #[allow(clippy::macro_metavars_in_unsafe)]
        // SAFETY: a test passes what the specification allows, or what it says must be refused.
        let code: i32 = unsafe { $crate::api::$function($($argument),*) };
        code
    }};
}

/// Like [`code!`], and expects success.
#[macro_export]
macro_rules! ok {
    ($function:ident $arguments:tt) => {
        assert_eq!($crate::code!($function $arguments), 0, stringify!($function))
    };
}

/// Calls an entry point whose last parameter is `errcode_ret`: gives the pointer or the code.
#[macro_export]
macro_rules! try_create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 1;
        #[allow(clippy::macro_metavars_in_unsafe)]
        // SAFETY: as in `code!`.
        let pointer = unsafe { $crate::api::$function($($argument,)* &mut code) };
        if code == 0 { Ok(pointer) } else { Err(code) }
    }};
}

/// Calls a `clGet*Info` function, given its arguments up to the query: gives a `Vec` or the code.
#[macro_export]
macro_rules! try_query {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::rig::reply(|room, value, size| $crate::code!($function($($argument,)* room, value, size)))
    };
}

/// Like [`try_query!`], for a reply that is exactly one value of the type.
#[macro_export]
macro_rules! query {
    ($function:ident $arguments:tt as $type:ty) => {{
        let values: Vec<$type> = $crate::try_query!($function $arguments).unwrap();
        assert_eq!(values.len(), 1, "the reply has another size");
        values[0]
    }};
}

/// Asks for a reply's size, then for the reply. `T` is a type of plain numbers.
pub fn reply<T: Copy>(ask: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<Vec<T>, i32> {
    let mut size = 0;
    match ask(0, null_mut(), &mut size) {
        CL_SUCCESS => assert_eq!(size % size_of::<T>(), 0, "the reply has another type"),
        code => return Err(code),
    }
    let mut values = zeroed::<T>(size / size_of::<T>());
    assert_eq!(ask(size, values.as_mut_ptr().cast(), null_mut()), CL_SUCCESS);
    Ok(values)
}

/// A reply that is text.
pub fn text(bytes: Result<Vec<u8>, i32>) -> String {
    CString::from_vec_with_nul(bytes.unwrap()).unwrap().to_string_lossy().into_owned()
}

fn zeroed<T: Copy>(length: usize) -> Vec<T> {
    // SAFETY: tests use this only with plain numbers.
    vec![unsafe { std::mem::zeroed() }; length]
}

/// One reference to an object, released on drop.
pub struct Owned<H: Copy>(pub H, pub unsafe extern "C" fn(H) -> i32);

// SAFETY: the API is thread-safe.
unsafe impl<H: Copy> Send for Owned<H> {}
// SAFETY: likewise.
unsafe impl<H: Copy> Sync for Owned<H> {}

impl<H: Copy> Owned<H> {
    pub fn handle(&self) -> H {
        self.0
    }
}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and this is its type's release function.
        let code = unsafe { self.1(self.0) };
        assert!(code == CL_SUCCESS || std::thread::panicking(), "a release gave {code}");
    }
}

/// The devices of a platform, where null stands for the machine's.
pub fn devices(platform: cl_platform_id, device_type: u64) -> Vec<cl_device_id> {
    let (mut found, mut count) = (vec![null_mut(); 64], 0);
    code!(clGetDeviceIDs(platform, device_type, 64, found.as_mut_ptr(), &mut count));
    found.truncate(count as usize);
    found
}

/// A context with an in-order queue on one of its devices.
pub struct Rig {
    pub queue: Owned<cl_command_queue>,
    pub context: Owned<cl_context>,
    pub device: Owned<cl_device_id>,
}

impl Rig {
    /// Runs `test` on each device of this machine, or on those that `FERRULE_TEST_DEVICE` names:
    /// `cpu` or `gpu`.
    pub fn each(mut test: impl FnMut(&Self)) {
        let device_type = match std::env::var("FERRULE_TEST_DEVICE").as_deref() {
            Ok("cpu") => CL_DEVICE_TYPE_CPU,
            Ok("gpu") => CL_DEVICE_TYPE_GPU,
            Ok("") | Err(_) => CL_DEVICE_TYPE_ALL,
            Ok(other) => panic!("FERRULE_TEST_DEVICE is cpu or gpu, not {other}"),
        };
        let found = devices(null_mut(), device_type);
        assert!(!found.is_empty(), "there is no such device");
        for device in found {
            println!("on {}", text(try_query!(clGetDeviceInfo(device, CL_DEVICE_NAME))));
            // A GPU runs one test at a time, and none after a failure, which poisons the lock.
            static GPU: Mutex<()> = Mutex::new(());
            let rig = Self::new(&[device]);
            let _turn =
                (!rig.is_cpu()).then(|| GPU.lock().expect("an earlier test failed on the GPU"));
            test(&rig);
        }
    }

    pub fn cpu() -> Self {
        Self::new(&devices(null_mut(), CL_DEVICE_TYPE_CPU))
    }

    /// The queue is on the first device.
    pub fn new(devices: &[cl_device_id]) -> Self {
        let (count, list) = (devices.len() as u32, devices.as_ptr());
        let context = try_create!(clCreateContext(null(), count, list, None, null_mut())).unwrap();
        let queue = try_create!(clCreateCommandQueue(context, devices[0], 0)).unwrap();
        ok!(clRetainDevice(devices[0]));
        Self {
            queue: Owned(queue, clReleaseCommandQueue),
            context: Owned(context, clReleaseContext),
            device: Owned(devices[0], clReleaseDevice),
        }
    }

    /// The same context with another queue.
    pub fn with_queue(&self, device: cl_device_id, properties: u64) -> Self {
        let queue = try_create!(clCreateCommandQueue(self.context.0, device, properties)).unwrap();
        ok!(clRetainContext(self.context.0));
        ok!(clRetainDevice(device));
        Self {
            queue: Owned(queue, clReleaseCommandQueue),
            context: Owned(self.context.0, clReleaseContext),
            device: Owned(device, clReleaseDevice),
        }
    }

    pub fn is_cpu(&self) -> bool {
        query!(clGetDeviceInfo(self.device.0, CL_DEVICE_TYPE) as u64) == CL_DEVICE_TYPE_CPU
    }

    /// The error is the code and the log.
    pub fn try_build(&self, source: &str, options: &str) -> Result<Program, (i32, String)> {
        let (start, length) = (source.as_ptr().cast(), source.len());
        let handle =
            try_create!(clCreateProgramWithSource(self.context.0, 1, &start, &length)).unwrap();
        let (program, options) =
            (Program(Owned(handle, clReleaseProgram)), CString::new(options).unwrap());
        match code!(clBuildProgram(handle, 0, null(), options.as_ptr(), None, null_mut())) {
            CL_SUCCESS => Ok(program),
            code => Err((
                code,
                text(try_query!(clGetProgramBuildInfo(
                    handle,
                    self.device.0,
                    CL_PROGRAM_BUILD_LOG
                ))),
            )),
        }
    }

    #[track_caller]
    pub fn build(&self, source: &str, options: &str) -> Program {
        let program = self.try_build(source, options);
        let program = program.unwrap_or_else(|(code, log)| panic!("error {code}:\n{log}"));
        // Kernels are compiled for a GPU even where there is none. Runs at other levels of the CPU need
        // not repeat that.
        let devices = query!(clGetContextInfo(self.context.0, CL_CONTEXT_NUM_DEVICES) as u32);
        if devices == 1 && self.is_cpu() && std::env::var_os("FERRULE_CPU_LEVEL").is_none() {
            program.check_ptx();
        }
        program
    }

    /// `T` is a type of plain numbers.
    pub fn buffer<T: Copy>(&self, content: &[T]) -> Buffer<T> {
        let (size, host) = (size_of_val(content), content.as_ptr().cast_mut().cast());
        let handle = try_create!(clCreateBuffer(self.context.0, CL_MEM_COPY_HOST_PTR, size, host));
        Buffer(Owned(handle.unwrap(), clReleaseMemObject), content.len(), PhantomData)
    }

    pub fn zeros<T: Copy>(&self, length: usize) -> Buffer<T> {
        self.buffer(&zeroed(length))
    }

    #[track_caller]
    pub fn read<T: Copy>(&self, buffer: &Buffer<T>) -> Vec<T> {
        let mut content = zeroed::<T>(buffer.1);
        let (size, host) = (size_of_val(&content[..]), content.as_mut_ptr().cast());
        ok!(clEnqueueReadBuffer(
            self.queue.0,
            buffer.handle(),
            CL_TRUE,
            0,
            size,
            host,
            0,
            null(),
            null_mut()
        ));
        content
    }

    /// Does not wait. An empty `local` leaves the choice to the driver.
    pub fn try_launch(&self, kernel: &Kernel, global: &[usize], local: &[usize]) -> i32 {
        let local = if local.is_empty() { null() } else { local.as_ptr() };
        let (queue, dimensions, global) = (self.queue.0, global.len() as u32, global.as_ptr());
        code!(clEnqueueNDRangeKernel(
            queue,
            kernel.handle(),
            dimensions,
            null(),
            global,
            local,
            0,
            null(),
            null_mut()
        ))
    }

    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, global: &[usize], local: &[usize]) {
        assert_eq!(self.try_launch(kernel, global, local), CL_SUCCESS, "the launch was refused");
    }

    /// Launches one work-item after the events in `waits`, and returns its own event.
    #[track_caller]
    pub fn launch_one(&self, kernel: &Kernel, waits: &[cl_event]) -> Owned<cl_event> {
        let (list, count) =
            (if waits.is_empty() { null() } else { waits.as_ptr() }, waits.len() as u32);
        let (queue, kernel, mut event) = (self.queue.0, kernel.handle(), null_mut());
        ok!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &1, &1, count, list, &mut event));
        Owned(event, clReleaseEvent)
    }

    #[track_caller]
    pub fn finish(&self) {
        ok!(clFinish(self.queue.0));
    }
}

pub struct Program(pub Owned<cl_program>);

impl Program {
    pub fn handle(&self) -> cl_program {
        self.0.0
    }

    /// For a program of one device.
    pub fn module(&self) -> Module {
        let mut binary =
            vec![0u8; query!(clGetProgramInfo(self.handle(), CL_PROGRAM_BINARY_SIZES) as usize)];
        let mut place = binary.as_mut_ptr();
        ok!(clGetProgramInfo(
            self.handle(),
            CL_PROGRAM_BINARIES,
            8,
            (&raw mut place).cast(),
            null_mut()
        ));
        let Ok(Saved::Native { module, .. }) = container::load(&binary, compiler().id()) else {
            panic!("the binary is this compiler's")
        };
        module
    }

    /// The compiler gives no PTX in which a cycle has neither a poll nor a proven bound.
    fn check_ptx(&self) {
        let (executable, target) = (
            Executable::new(self.module(), Vec::new()),
            Target::Nvidia { sm: ferrule_hw::HOPPER.sm },
        );
        let suits_gpu = |kernel: &KernelInfo| {
            !kernel.enqueues
                && kernel.required_sub_group_size.is_none_or(|size| size == ferrule_hw::WARP_SIZE)
        };
        if !executable.module().kernels.iter().all(suits_gpu) {
            return;
        }
        for kernel in 0..executable.module().kernels.len() {
            executable.explain(kernel, &target, &Variant::default(), Listing::Assembly).unwrap();
        }
    }

    /// With its first arguments set.
    #[track_caller]
    pub fn kernel(&self, name: &str, arguments: &[&dyn Argument]) -> Kernel {
        let name = CString::new(name).unwrap();
        let handle = try_create!(clCreateKernel(self.handle(), name.as_ptr())).unwrap();
        let kernel = Kernel(Owned(handle, clReleaseKernel));
        (0..).zip(arguments).for_each(|(index, argument)| kernel.set(index, *argument));
        kernel
    }
}

pub struct Kernel(pub Owned<cl_kernel>);

impl Kernel {
    pub fn handle(&self) -> cl_kernel {
        self.0.0
    }

    #[track_caller]
    pub fn set(&self, index: u32, argument: &dyn Argument) {
        let (size, value) = argument.size_and_value();
        ok!(clSetKernelArg(self.handle(), index, size, value));
    }
}

/// With its length in elements.
pub struct Buffer<T>(pub Owned<cl_mem>, pub usize, PhantomData<T>);

impl<T> Buffer<T> {
    pub fn handle(&self) -> cl_mem {
        self.0.0
    }
}

/// This many bytes of local memory.
pub struct Local(pub usize);

/// A [`Buffer`], an [`Owned`] image or sampler, a [`Local`], or any `Copy` value.
pub trait Argument {
    fn size_and_value(&self) -> (usize, *const c_void);
}

impl<T: Copy> Argument for T {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (size_of::<T>(), std::ptr::from_ref(self).cast())
    }
}

impl<H: Copy> Argument for Owned<H> {
    fn size_and_value(&self) -> (usize, *const c_void) {
        self.0.size_and_value()
    }
}

impl<T> Argument for Buffer<T> {
    fn size_and_value(&self) -> (usize, *const c_void) {
        self.0.size_and_value()
    }
}

impl Argument for Local {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (self.0, null())
    }
}
