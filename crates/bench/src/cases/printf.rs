//! printf in kernels. Figures are for one call.

use std::io::{Read, Seek};

use anyhow::{Result, ensure};
use nix::unistd::{dup, dup2_stdout};

use super::Cases;
use crate::bench::*;

const ITEMS: usize = 1024;

pub fn register(cases: &mut Cases) {
    cases
        .add("printf/integers", |b| print(b, r#""%d %s\n", i, "items""#, |i| format!("{i} items")));
    cases.add("printf/floats", |b| {
        let line = |i| format!("{:.3} {i}.0,0.5", i as f32 / 8.0);
        print(b, r#""%.3f %.1v2hlf\n", i / 8.0f, (float2)(i, 0.5f)"#, line)
    });
}

fn print(b: &Bench, arguments: &str, line: fn(usize) -> String) -> Result<()> {
    let source =
        format!("kernel void speak() {{ int i = get_global_id(0); printf({arguments}); }}");
    let kernel = b.kernel(&source, "speak", &[])?;
    let (mut file, original, mut launches) = (tempfile::tempfile()?, dup(std::io::stdout())?, 0);
    dup2_stdout(&file)?;
    let timed = b.time_each(ITEMS, || {
        launches += 1;
        b.launch(&kernel, &[ITEMS], &[])
    });
    // SAFETY: a null stream means all of them. Some drivers print through C's buffers.
    unsafe { nix::libc::fflush(std::ptr::null_mut()) };
    dup2_stdout(original)?;
    timed?;

    let mut text = String::new();
    file.rewind()?;
    file.read_to_string(&mut text)?;
    let mut got: Vec<&str> = text.lines().collect();
    expect_equal(0, got.len(), launches * ITEMS)?;
    let mut expected: Vec<String> = (0..ITEMS).map(line).collect();
    got.sort_unstable();
    got.dedup();
    expected.sort_unstable();
    ensure!(got == expected, "wrong text, such as {:?}", got.first());
    Ok(())
}
