//! The NVIDIA device on the mock GPU, through the C API.

mod discovery;
mod failures;
mod memory;
mod printf;
mod scheduling;

use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use ferrule::OwnPlatform;
use ferrule_binary::container;
use ferrule_runtime::compiler::compiler;
use ferrule_ult::api::*;
use ferrule_ult::gpu::{Model, kernels};
use ferrule_ult::rig::{Owned, Program, Rig, devices};
use ferrule_ult::waiting::eventually;
use ferrule_ult::{MockOs, ok, query, try_create};

/// A program binary with the mock's machine code.
static BINARY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let module = Rig::cpu().build(&kernels::source(), "").module();
    container::save(&module, &kernels::codes(&module), compiler().id())
});

/// A platform on a mock machine. Dropping it checks that nothing is left open.
struct Machine {
    platform: Option<OwnPlatform>,
    os: Arc<MockOs>,
}

impl Machine {
    fn new(model: Model) -> Self {
        Self::on(MockOs::with_gpu(model))
    }

    fn on(os: Arc<MockOs>) -> Self {
        hide_real_assembler();
        Self { platform: Some(OwnPlatform::new(os.clone(), os.clock().clone())), os }
    }

    fn devices(&self, device_type: u64) -> Vec<cl_device_id> {
        devices(self.platform.as_ref().unwrap().handle(), device_type)
    }

    fn rig(&self) -> Rig {
        Rig::new(&self.devices(CL_DEVICE_TYPE_GPU))
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.platform = None;
            // A background thread may hold the last reference.
            assert!(
                eventually(|| self.os.live_objects().is_empty()),
                "{:?}",
                self.os.live_objects()
            );
        }
    }
}

/// The mock cannot run real machine code, so the driver must get none, from the cache either.
fn hide_real_assembler() {
    static HIDDEN: Once = Once::new();
    HIDDEN.call_once(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-assembler");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("libnvidia-ptxjitcompiler.so.1"), "").unwrap();
        // SAFETY: this process reads the environment only through the standard library.
        unsafe {
            std::env::set_var("LD_LIBRARY_PATH", folder);
            std::env::set_var("FERRULE_CACHE_SIZE", "0");
        }
    });
}

fn program(rig: &Rig) -> Program {
    let devices: Vec<cl_device_id> =
        ferrule_ult::try_query!(clGetContextInfo(rig.context.0, CL_CONTEXT_DEVICES)).unwrap();
    let (lengths, binaries) =
        (vec![BINARY.len(); devices.len()], vec![BINARY.as_ptr(); devices.len()]);
    let handle = try_create!(clCreateProgramWithBinary(
        rig.context.0,
        devices.len() as u32,
        devices.as_ptr(),
        lengths.as_ptr(),
        binaries.as_ptr(),
        null_mut()
    ));
    let program = Program(Owned(handle.unwrap(), clReleaseProgram));
    ok!(clBuildProgram(program.handle(), 0, null(), null(), None, null_mut()));
    program
}

fn status(event: &Owned<cl_event>) -> i32 {
    query!(clGetEventInfo(event.0, CL_EVENT_COMMAND_EXECUTION_STATUS) as i32)
}

/// A kernel that runs until the host says so.
struct Gate {
    flag: &'static AtomicU32,
    event: Owned<cl_event>,
    rig: Rig,
}

impl Gate {
    fn close(rig: &Rig) -> Self {
        let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
        // SAFETY: the context is live, and the word is freed only with the gate.
        let flag = unsafe { AtomicU32::from_ptr(clSVMAlloc(rig.context.0, flags, 4, 0).cast()) };
        flag.store(0, Ordering::SeqCst);
        let kernel = program(rig).kernel("await_flag", &[]);
        ok!(clSetKernelArgSVMPointer(kernel.handle(), 0, flag.as_ptr().cast()));
        Self { flag, event: rig.launch_one(&kernel, &[]), rig: rig.with_queue(rig.device.0, 0) }
    }

    fn open(&self) {
        self.flag.store(1, Ordering::SeqCst);
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
        // SAFETY: the handles are live, and the kernel is over before its flag goes.
        unsafe {
            clWaitForEvents(1, &self.event.0);
            clSVMFree(self.rig.context.0, self.flag.as_ptr().cast());
        }
    }
}
