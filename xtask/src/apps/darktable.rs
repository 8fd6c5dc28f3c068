//! Develops a raw photo with and without OpenCL.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::Trial;

const WIDTH: u32 = 3000;
const HEIGHT: u32 = 2000;

/// A Bayer mosaic of colour gradients and rings, as the smallest DNG that darktable opens.
fn raw_photo() -> Vec<u8> {
    const DATA: u32 = 512;
    let (byte, text, short, long, ratio) = (1u16, 2, 3, 4, 10);
    let matrix = 256;
    // TIFF's tag, type, count, and value or offset.
    let tags: [(u16, u16, u32, u32); 16] = [
        (254, long, 1, 0),
        (256, long, 1, WIDTH),
        (257, long, 1, HEIGHT),
        (258, short, 1, 16),
        (259, short, 1, 1),
        (262, short, 1, 32803), // A colour filter array.
        (271, text, 4, u32::from_le_bytes(*b"Any\0")),
        (272, text, 4, u32::from_le_bytes(*b"One\0")),
        (273, long, 1, DATA),
        (277, short, 1, 1),
        (278, long, 1, HEIGHT),
        (279, long, 1, 2 * WIDTH * HEIGHT),
        (33421, short, 2, 0x0002_0002),
        (33422, byte, 4, u32::from_le_bytes([0, 1, 1, 2])),
        (50706, byte, 4, u32::from_le_bytes([1, 4, 0, 0])),
        (50721, ratio, 9, matrix),
    ];
    let mut file = [&b"II*\0\x08\0\0\0"[..], &(tags.len() as u16).to_le_bytes()].concat();
    for (tag, kind, count, value) in tags {
        file.extend([tag, kind].map(u16::to_le_bytes).as_flattened());
        file.extend([count, value].map(u32::to_le_bytes).as_flattened());
    }
    file.resize(matrix as usize, 0);
    for hundredths in [67, -6, -10, -43, 124, 22, -9, 22, 57] {
        file.extend([hundredths, 100].map(i32::to_le_bytes).as_flattened());
    }
    file.resize(DATA as usize, 0);
    for y in 0..HEIGHT {
        for x in 0..WIDTH {
            let level = [9000 + 4 * x, 20_000, 9000 + 6 * y][(x % 2 + y % 2) as usize];
            file.extend(((level + (x * x + y * y) / 16 % 6000) as u16).to_le_bytes());
        }
    }
    file
}

pub fn develop(trial: &Trial) -> Result<String> {
    fs::write(trial.folder.join("photo.dng"), raw_photo())?;
    let export = |name: &str, options: &[&str]| {
        _ = fs::remove_file(trial.folder.join(name));
        let mut command = trial.command("darktable-cli");
        command.args(["photo.dng", name, "--core", "-d", "opencl", "-d", "perf"]).args(options);
        command
    };
    let probe =
        trial.run_reference("probe", &mut export("probe.ppm", &["--conf", "opencl=TRUE"]))?;
    // darktable drops a CPU device unless its own setting says otherwise.
    let name = probe.lines().find_map(|line| line.trim().strip_prefix("CANONICAL NAME:"));
    let setting = format!(
        "cldevice_v4_{}=0 250 0 16 16 128 0 0 0.0",
        name.context("darktable sees no device")?.trim()
    );
    let options = [
        "--conf",
        "opencl=TRUE",
        "--conf",
        &setting,
        "--conf",
        "opencl_scheduling_profile=very fast GPU",
    ];
    let log = trial.run("device", &mut export("device.ppm", &options))?;
    trial.run_reference("host", &mut export("host.ppm", &["--disable-opencl"]))?;

    let modules = log.matches(" on GPU").count();
    ensure!(modules >= 5, "only {modules} modules ran on the device");
    let (got, expected) =
        (fs::read(trial.folder.join("device.ppm"))?, fs::read(trial.folder.join("host.ppm"))?);
    ensure!(got.len() == expected.len(), "the pictures differ in size");
    let samples = |file: &[u8]| {
        file.as_rchunks().1.iter().map(|pair| u16::from_be_bytes(*pair)).collect::<Vec<_>>()
    };
    let (got, expected) = (samples(&got), samples(&expected));
    let far = got.iter().zip(&expected).filter(|(a, b)| a.abs_diff(**b) > 256).count();
    let share = 100.0 * far as f64 / got.len() as f64;
    let summary =
        format!("{modules} modules on the device; {share:.2}% of samples differ by over 1/256");
    ensure!(share < 0.01, summary);
    Ok(summary)
}
