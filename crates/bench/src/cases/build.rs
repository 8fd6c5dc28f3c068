//! From source to the first result in host memory. Each case starts with empty caches, and every
//! program computes with a random constant, so stale code gives a wrong result.

use anyhow::Result;
use ferrule_client::Program;

use super::overhead::in_child;
use super::{Cases, add, source};
use crate::bench::*;

type Step = (&'static str, fn(u32, u32) -> u32);

/// Pieces of generated programs, with what they compute from `x` and a constant `k`.
const STEPS: [Step; 5] = [
    ("x = x * (k | 1) + 7;", |x, k| x.wrapping_mul(k | 1).wrapping_add(7)),
    ("x = rotate(x, 11u) ^ k;", |x, k| x.rotate_left(11) ^ k),
    ("x += min(x, k) >> 3;", |x, k| x.wrapping_add(x.min(k) >> 3)),
    ("x = x & 4 ? x + k : ~x;", |x, k| if x & 4 != 0 { x.wrapping_add(k) } else { !x }),
    ("for (uint n = x & 3; n > 0; n--) x = x * 5 + k;", |x, k| {
        (0..x & 3).fold(x, |x, _| x.wrapping_mul(5).wrapping_add(k))
    }),
];

/// A random kernel `apply(global uint*)` that changes each element, and its model.
pub struct Generated(Vec<(Step, u32)>);

impl Generated {
    pub fn new(steps: usize) -> Generated {
        Generated(
            (0..steps)
                .map(|_| (STEPS[fastrand::usize(..STEPS.len())], fastrand::u32(..)))
                .collect(),
        )
    }

    pub fn source(&self) -> String {
        let body: String =
            self.0.iter().map(|((code, _), k)| format!("    k = {k}u; {code}\n")).collect();
        let element = "data[get_global_id(0)]";
        format!(
            "kernel void apply(global uint* data) {{\n    uint k, x = {element};\n{body}    {element} = x;\n}}\n"
        )
    }

    pub fn apply(&self, x: u32) -> u32 {
        self.0.iter().fold(x, |x, ((_, step), k)| step(x, *k))
    }

    fn time(&self, b: &Bench, build: impl FnOnce() -> Result<Program>) -> Result<()> {
        let before = bits::<u32>(1024);
        let data = b.input(&before)?;
        b.time_once(|| {
            b.launch(&build()?.kernel("apply", &[&data])?, &[before.len()], &[])?;
            b.queue.read(&data).map(drop)
        })?;
        b.check_equal(&data, |i| self.apply(before[i]))
    }
}

pub fn register(cases: &mut Cases) {
    cases.add("build/cold_tiny", |b| generated(b, 1));
    cases.add("build/cold_100_lines", |b| generated(b, 100));
    cases.add("build/cold_1000_lines", |b| generated(b, 1000));
    cases.add("build/cold_20_programs", |b| (0..20).try_for_each(|_| generated(b, 3)));
    add!(cases, "build": cold_library warm_tiny warm_library spirv saved_binary);
}

fn generated(b: &Bench, steps: usize) -> Result<()> {
    let kernel = Generated::new(steps);
    let source = kernel.source();
    kernel.time(b, || b.build(&source, ""))
}

/// 48 kernels, of which one runs.
fn cold_library(b: &Bench) -> Result<()> {
    let (rows, columns, nonce) = (64, 300, fastrand::u32(..));
    let mut source = format!("#define NONCE {nonce}u\n");
    for element in ["float", "int", "uint", "long", "short", "uchar"] {
        source += &format!("#define T {element}\n#define NAME(f) f##_{element}\n");
        source += concat!(source!("library"), "#undef T\n#undef NAME\n");
    }
    let (matrix, vector) = (bits::<u32>(rows * columns), bits::<u32>(columns));
    let (a, x, y) = (b.input(&matrix)?, b.input(&vector)?, b.input(&poison::<u32>(rows))?);
    b.time_once(|| {
        b.launch(
            &b.kernel(&source, "gemv_uint", &[&a, &x, &y, &int(columns)])?,
            &[rows * 64],
            &[64],
        )?;
        b.queue.read(&y).map(drop)
    })?;
    b.check_equal(&y, |row| {
        let pairs = matrix[row * columns..].iter().zip(&vector);
        pairs.fold(nonce, |sum, (a, x)| sum.wrapping_add(a.wrapping_mul(*x)))
    })
}

/// An earlier process with the same seed, and so the same source, has filled the caches.
fn warm_tiny(b: &Bench) -> Result<()> {
    in_child(b, "build/cold_tiny")?;
    generated(b, 1)
}

fn warm_library(b: &Bench) -> Result<()> {
    in_child(b, "build/cold_library")?;
    cold_library(b)
}

fn spirv(b: &Bench) -> Result<()> {
    b.require_extension(&["cl_khr_il_program"])?;
    let kernel = Generated::new(10);
    let module = b.to_spirv(&kernel.source(), "")?;
    kernel.time(b, || b.context.build_spirv(&module, ""))
}

fn saved_binary(b: &Bench) -> Result<()> {
    let kernel = Generated::new(10);
    let binary = b.build(&kernel.source(), "")?.binary()?;
    kernel.time(b, || b.context.build_binary(&binary))
}
