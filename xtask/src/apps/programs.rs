//! Programs that are checked against their own results without OpenCL, or against known answers.

use std::fs;

use anyhow::{Result, ensure};

use super::Trial;

pub fn ffmpeg(trial: &Trial) -> Result<String> {
    const WIDTH: usize = 1280;
    const HEIGHT: usize = 1280;
    // Each filter's options, and by how much its two results may differ.
    let filters = [
        ("transpose", "dir=clock", 0),
        ("dilation", "coordinates=255", 0),
        ("erosion", "coordinates=255", 0),
        ("avgblur", "sizeX=1", 1),
        ("convolution", "0m=1 2 1 2 4 2 1 2 1:0rdiv=0.0625", 1),
    ];
    for (name, options, tolerance) in &filters {
        let render = |device: &str, filter: String, file: &str| {
            let mut command = trial.command("ffmpeg");
            command.args(device.split_whitespace()).args(["-y", "-f", "lavfi", "-i"]);
            command.arg(format!("testsrc2=size={WIDTH}x{HEIGHT}:duration=1"));
            command.args(["-vf", &format!("format=gray,{filter}"), "-f", "rawvideo", file]);
            command
        };
        let device = "-init_hw_device opencl=cl:,device_type=cpu -filter_hw_device cl";
        let filter = format!("hwupload,{name}_opencl={options},hwdownload,format=gray");
        trial.run(name, &mut render(device, filter, "device.raw"))?;
        trial.run_reference("host", &mut render("", format!("{name}={options}"), "host.raw"))?;

        let (got, expected) =
            (fs::read(trial.folder.join("device.raw"))?, fs::read(trial.folder.join("host.raw"))?);
        ensure!(!got.is_empty() && got.len() == expected.len(), "{name} gives another size");
        // The two forms of a filter treat the border differently.
        let rows = got.chunks(WIDTH).zip(expected.chunks(WIDTH)).enumerate();
        for (_, (got, expected)) in
            rows.filter(|(row, _)| (1..HEIGHT - 1).contains(&(row % HEIGHT)))
        {
            let (got, expected) = (&got[1..WIDTH - 1], &expected[1..WIDTH - 1]);
            let near = got == expected
                || got.iter().zip(expected).all(|(a, b)| a.abs_diff(*b) <= *tolerance);
            ensure!(near, "{name} differs");
        }
    }
    Ok(format!("{} filters match", filters.len()))
}

/// hashcat's documented examples, whose password is "hashcat". Each run begins with a self-test.
pub fn hashcat(trial: &Trial) -> Result<String> {
    for (mode, mask, hash) in [
        ("0", "?l?l?l?l?lat", "8743b52063cd84097a65d1633f5c74f5"),
        (
            "1400",
            "?l?l?l?l?lat",
            "127e6fbfe24a750e72930c220a8e138275656b8e5d8f48a98c3c92df2caba935",
        ),
        ("3200", "hashc?l?l", "$2a$05$LhayLxezLhK1LhWvKxCyLOj0j1u.Kj0jZ0pEmm134uzrQlFvQJLF6"),
    ] {
        let mut command = trial.command("hashcat");
        command.args([
            "--potfile-disable",
            "--backend-ignore-cuda",
            "-D1",
            "-a3",
            "-m",
            mode,
            hash,
            mask,
        ]);
        let output = trial.run(&format!("mode-{mode}"), &mut command)?;
        ensure!(!output.contains("self-test failed"), "mode {mode} fails its self-test");
        ensure!(output.contains(&format!("{hash}:hashcat")), "mode {mode} finds no password");
    }
    Ok("modes 0, 1400 and 3200 recover the password".into())
}
