//! y = a * x + y on the first OpenCL device, with the `opencl3` crate.

use anyhow::{Context as _, Result, ensure};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const N: usize = 1 << 20;
const SOURCE: &str = "
kernel void saxpy(float a, global const float* x, global float* y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}";

fn main() -> Result<()> {
    let device = Device::new(*get_all_devices(CL_DEVICE_TYPE_ALL)?.first().context("no device")?);
    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program =
        Program::create_and_build_from_source(&context, SOURCE, "").map_err(anyhow::Error::msg)?;
    let kernel = Kernel::create(&program, "saxpy")?;

    let mut x: Vec<f32> = (0..N).map(|i| i as f32).collect();
    let mut y = vec![1.0f32; N];
    // SAFETY: every buffer and vector has `N` elements, and the arguments match the kernel's.
    unsafe {
        let x_buffer =
            Buffer::<f32>::create(&context, CL_MEM_COPY_HOST_PTR, N, x.as_mut_ptr().cast())?;
        let y_buffer =
            Buffer::<f32>::create(&context, CL_MEM_COPY_HOST_PTR, N, y.as_mut_ptr().cast())?;
        ExecuteKernel::new(&kernel)
            .set_arg(&2.0f32)
            .set_arg(&x_buffer)
            .set_arg(&y_buffer)
            .set_global_work_size(N)
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&y_buffer, CL_BLOCKING, 0, &mut y, &[])?;
    }

    ensure!(x.iter().zip(&y).all(|(x, y)| *y == 2.0 * x + 1.0), "wrong result");
    println!("saxpy is right on {}", device.name()?);
    Ok(())
}
