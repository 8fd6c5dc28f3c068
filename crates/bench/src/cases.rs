//! The cases, in groups.

mod atomics;
mod build;
mod builtins;
mod collectives;
mod command_buffers;
mod images;
mod kernels;
mod overhead;
mod printf;
mod python;
mod queues;
mod shared_memory;
mod transfer;

use std::path::Path;

use anyhow::{Context, Result};

pub use self::build::Generated;
use crate::bench::{Bench, Language, Options, Saved, Unsupported};
use crate::report::Outcome;

type Run = Box<dyn Fn(&Bench) -> Result<()>>;

#[derive(Default)]
pub struct Cases(Vec<(String, Run)>);

impl Cases {
    pub fn all() -> Cases {
        let mut cases = Cases::default();
        for register in [
            kernels::register,
            overhead::register,
            build::register,
            transfer::register,
            builtins::register,
            images::register,
            atomics::register,
            printf::register,
            shared_memory::register,
            queues::register,
            python::register,
            collectives::register,
            command_buffers::register,
            other_languages,
        ] {
            register(&mut cases);
        }
        cases
    }

    fn add(&mut self, name: impl Into<String>, run: impl Fn(&Bench) -> Result<()> + 'static) {
        self.0.push((name.into(), Box::new(run)));
    }

    /// The names, as `GROUP/CASE` or `kernels/FIELD/CASE`, without those that only serve other cases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str()).filter(|name| !name.starts_with("internal/"))
    }
}

/// Adds functions as cases of their own names.
macro_rules! add {
    ($cases:ident, $group:literal: $($function:ident)*) => {
        $($cases.add(concat!($group, "/", stringify!($function)), $function);)*
    };
}
use add;

/// The text of a file in the `kernels` folder.
macro_rules! source {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name, ".cl"))
    };
}
use source;

/// Cases of the `kernels` group again, to compare with their times from OpenCL C.
fn other_languages(cases: &mut Cases) {
    type Case = fn(&Bench) -> Result<()>;
    let chosen: [(&str, Case); 4] = [
        ("black_scholes", kernels::finance::black_scholes),
        ("nbody", kernels::simulation::nbody),
        ("reduce", kernels::primitives::reduce),
        ("sgemm", kernels::linear_algebra::sgemm),
    ];
    for (group, language, extension) in [
        ("spirv", Language::Spirv, "cl_khr_il_program"),
        ("cxx", Language::Cxx, "cl_ext_cxx_for_opencl"),
    ] {
        for (name, run) in chosen {
            cases.add(format!("{group}/{name}"), move |b| {
                b.require_extension(&[extension])?;
                b.language.set(language);
                run(b)
            });
        }
    }
}

pub fn measure(name: &str, options: Options) -> Outcome {
    let timed = || {
        let cases = Cases::all();
        let (_, run) = cases.0.iter().find(|(known, _)| known == name).context("no such case")?;
        let bench = Bench::open(options)?;
        run(&bench)?;
        bench.seconds.get().context("the case timed nothing")
    };
    match timed() {
        Ok(seconds) => Outcome::Seconds(seconds),
        Err(error) if error.is::<Unsupported>() => Outcome::Unsupported,
        Err(error) => Outcome::Failed(format!("{error:#}")),
    }
}

/// Runs each case up to the end of its first run, and writes the programs that it builds to a folder.
pub fn save_programs(folder: &Path, options: &Options) -> Result<()> {
    for (name, run) in Cases::all().0.iter().filter(|(name, _)| !name.starts_with("internal/")) {
        let mut bench = Bench::open(options.clone())?;
        bench.program_folder = Some(folder.into());
        match run(&bench) {
            Err(error) if !error.is::<Saved>() => return Err(error.context(name.clone())),
            _ => {}
        }
    }
    Ok(())
}
