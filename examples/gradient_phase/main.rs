//! Computes the direction of an image's gradient on every OpenCL device, checks it, and writes it
//! as a PNG in which hue shows direction.
//!
//! Usage: `gradient-phase [FOLDER]`

mod reference;

use std::f32::consts::TAU;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_WRITE_ONLY};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const WIDTH: usize = 1920;
const HEIGHT: usize = 1080;
const RUNS: usize = 20;

/// The picture: ripples from three points, meeting.
fn brightness(x: f32, y: f32) -> f32 {
    let sources = [(520.0, 380.0), (1400.0, 330.0), (980.0, 800.0)];
    sources.iter().map(|(cx, cy)| ((x - cx).hypot(y - cy) / 36.0).cos()).sum()
}

/// The picture's slope in the direction (`dx`, `dy`).
fn gradient(dx: f32, dy: f32) -> Vec<i16> {
    let slope = |x, y| (brightness(x + dx, y + dy) - brightness(x - dx, y - dy)) * 20_000.0;
    (0..WIDTH * HEIGHT).map(|i| slope((i % WIDTH) as f32, (i / WIDTH) as f32) as i16).collect()
}

/// Runs the kernel `name`. Returns its output and its best time.
fn compute(context: &Context, name: &str, gx: &[i16], gy: &[i16]) -> Result<(Vec<u8>, Duration)> {
    let queue = CommandQueue::create_default(context, 0)?;
    let source = include_str!("phase.cl");
    let program = Program::create_and_build_from_source(context, source, "-D GRADIENT=short")
        .map_err(anyhow::Error::msg)?;
    let kernel = Kernel::create(&program, name)?;
    // SAFETY: the host's data is only read, and only during the call.
    let upload = |data: &[i16]| unsafe {
        Buffer::<i16>::create(context, CL_MEM_COPY_HOST_PTR, data.len(), data.as_ptr() as _)
    };
    let (gx, gy) = (upload(gx)?, upload(gy)?);
    let mut phase = vec![0; WIDTH * HEIGHT];
    // SAFETY: no host memory is passed.
    let out =
        unsafe { Buffer::create(context, CL_MEM_WRITE_ONLY, phase.len(), std::ptr::null_mut())? };

    let mut best = Duration::MAX;
    for _ in 0..RUNS {
        let start = Instant::now();
        // SAFETY: the arguments match the kernel's, and each buffer has one element a work-item.
        unsafe {
            ExecuteKernel::new(&kernel)
                .set_arg(&gx)
                .set_arg(&gy)
                .set_arg(&out)
                .set_arg(&(WIDTH as i32))
                .set_global_work_sizes(&[WIDTH, HEIGHT])
                .enqueue_nd_range(&queue)?
        }
        .wait()?;
        best = best.min(start.elapsed());
    }
    // SAFETY: the read blocks, so `phase` outlives it.
    unsafe { queue.enqueue_read_buffer(&out, CL_BLOCKING, 0, &mut phase, &[])? };
    Ok((phase, best))
}

fn write_png(path: &Path, phase: &[u8]) -> Result<()> {
    let hue = |step: u8| {
        let channel = |shift: f32| (TAU * (f32::from(step) / 256.0 - shift / 3.0)).cos();
        [0.0, 1.0, 2.0].map(|shift| (140.0 + 100.0 * channel(shift)) as u8)
    };
    let file = BufWriter::new(File::create(path)?);
    let mut encoder = png::Encoder::new(file, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette((0..=255).flat_map(hue).collect::<Vec<u8>>());
    let mut writer = encoder.write_header()?;
    writer.write_image_data(phase)?;
    Ok(writer.finish()?)
}

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or_default());
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL).context("no OpenCL driver was found")?;
    ensure!(!devices.is_empty(), "no OpenCL device was found");
    let (gx, gy) = (gradient(1.0, 0.0), gradient(0.0, 1.0));

    for (index, device) in devices.into_iter().map(Device::new).enumerate() {
        println!("{} ({})", device.name()?, device.version()?);
        let context = Context::from_device(&device)?;
        let checked = |name: &str, expected: fn(f64, f64) -> u8| {
            let (phase, time) = compute(&context, name, &gx, &gy)?;
            let wrong = (0..phase.len())
                .filter(|&i| !reference::agrees(phase[i], expected(gx[i].into(), gy[i].into())))
                .count();
            ensure!(wrong == 0, "{name}: {wrong} pixels differ from the host's result");
            println!("  {name:14}  {WIDTH}x{HEIGHT}  {time:9.2?}  every pixel is right");
            Ok(phase)
        };
        checked("unsigned_phase", reference::unsigned_phase)?;
        let phase = checked("signed_phase", reference::signed_phase)?;

        let path = folder.join(format!("gradient-phase-{index}.png"));
        write_png(&path, &phase).with_context(|| format!("cannot write {}", path.display()))?;
        println!("  wrote {}", path.display());
    }
    Ok(())
}
