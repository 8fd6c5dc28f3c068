//! `ferrule compile`

use std::ffi::OsString;
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ferrule_binary::abi::{LaunchHeader, MAX_GROUP_SIZE};
use ferrule_binary::code::{Target, Variant};
use ferrule_binary::include::Dependency;
use ferrule_binary::isa::Isa;
use ferrule_binary::program::Module;
use ferrule_binary::protocol::{Input, Job, Listing};
use ferrule_binary::text;
use ferrule_runtime::compiler::compiler;
use ferrule_runtime::process::complain;
use ferrule_runtime::program::Executable;
use serde_json::{Value, json};

use crate::{print, tell};

/// Build OpenCL C or SPIR-V ahead of time, and show what the compiler made of it
#[derive(clap::Args)]
pub struct Compile {
    /// OpenCL C source, or a SPIR-V module
    file: PathBuf,
    /// The device to build for, which need not be present
    #[arg(long, value_parser = device(), default_value = "cpu")]
    #[arg(default_value_if("show", "ptx", "gpu"))]
    device: Target,
    /// Build options, as clBuildProgram takes them
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    options: OsString,
    /// What to show of each kernel [default: the report, or with --output nothing]
    #[arg(long, value_enum)]
    show: Option<Show>,
    /// Make machine code for this kernel alone
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Show code that is specialised for this size of group, as a launch gets it
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = local_size)]
    local_size: Option<[u32; 3]>,
    /// Write a binary for clCreateProgramWithBinary
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Show {
    /// Resource use, and how the kernel was vectorised or why not
    #[value(alias = "resources")]
    Report,
    /// The LLVM IR that goes to the code generator
    Ir,
    /// Assembly, or for the GPU PTX
    #[value(alias = "assembly", alias = "ptx")]
    Asm,
}

fn device() -> impl TypedValueParser<Value = Target> {
    let kinds = [
        PossibleValue::new("cpu").help("This machine's CPU"),
        PossibleValue::new("gpu").help("An NVIDIA Hopper GPU"),
    ];
    let names = kinds.into_iter().chain(Isa::all().map(|isa| isa.name().into()));
    PossibleValuesParser::new(names).try_map(|name| match name.as_str() {
        "cpu" => Ok(Target::Cpu(Isa::host())),
        "gpu" => Ok(Target::Nvidia { sm: 90 }),
        name => name.parse().map(Target::Cpu),
    })
}

impl Show {
    fn listing(self) -> Listing {
        match self {
            Show::Report => Listing::Report,
            Show::Ir => Listing::Ir,
            Show::Asm => Listing::Assembly,
        }
    }
}

fn local_size(text: &str) -> Result<[u32; 3]> {
    let given = text.split(',').map(|part| part.trim().parse()).collect::<Result<Vec<u32>, _>>()?;
    let items = given.iter().fold(1u32, |items, size| items.saturating_mul(*size));
    ensure!(given.len() <= 3, "a range has at most three dimensions");
    ensure!((1..=MAX_GROUP_SIZE).contains(&items), "a group has 1 to {MAX_GROUP_SIZE} work-items");
    Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1)))
}

/// The words of a launch block that give the size of its groups.
fn size_words(size: [u32; 3]) -> impl Iterator<Item = (u32, u32)> {
    let fields =
        [offset_of!(LaunchHeader, local_size), offset_of!(LaunchHeader, enqueued_local_size)];
    fields.into_iter().flat_map(move |start| (start as u32..).step_by(4).zip(size))
}

/// Under whatever names.
fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path: &Path| {
        path.metadata().ok().filter(|found| found.is_file()).map(|found| (found.dev(), found.ino()))
    };
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

impl Compile {
    fn build(&self) -> Result<Executable> {
        let name = self.file.display().to_string();
        let bytes = &std::fs::read(&self.file).with_context(|| format!("cannot read {name}"))?;
        // Clang would take a leading dash for an option.
        let start = if name.starts_with('-') { "./" } else { "" };
        let path = &format!("{start}{}", text::from_bytes(self.file.as_os_str().as_bytes()));
        let input = if ferrule_binary::spirv::words(bytes).is_ok() || name.ends_with(".spv") {
            Input::Spirv { bytes, constants: Vec::new() }
        } else {
            Input::File { path, text: bytes }
        };
        let options = &text::from_bytes(self.options.as_bytes());
        let capabilities = match self.device {
            Target::Cpu(isa) => ferrule_cpu::capabilities(isa),
            Target::Nvidia { .. } => ferrule_nvidia::capabilities(),
        };
        let job = Job::Compile { input, options, link: true };
        let build = compiler().build(job, &capabilities.language);
        tell(&build.log);
        if let Some(output) = &self.output {
            let mut inputs = build.dependencies.iter().map(Dependency::path).chain([&*self.file]);
            let is_input = inputs.any(|input| is_same_file(input, output));
            ensure!(!is_input, "the output {} is one of the inputs", output.display());
        }
        let fits = |module: &Module| {
            capabilities.check_kernels(&module.kernels).inspect_err(|log| tell(log)).is_ok()
        };
        let module =
            build.module.ok().filter(fits).with_context(|| format!("{name} does not build"))?;
        Ok(Executable::new(module, Vec::new()))
    }

    pub fn execute(self) -> Result<()> {
        let executable = self.build()?;
        let mut kernels: Vec<_> = executable.module().kernels.iter().enumerate().collect();
        if let Some(wanted) = &self.kernel {
            kernels.retain(|(_, kernel)| kernel.name == *wanted);
            ensure!(!kernels.is_empty(), "{} has no kernel {wanted}", self.file.display());
        }
        if kernels.is_empty() {
            complain(format_args!("{} has no kernels", self.file.display()));
        }
        let target = self.device.clone();
        // What all but the very largest launches use.
        let variant = Variant { narrow: true, ..Variant::default() };
        let reason = |error: ferrule_runtime::Error| anyhow!("{}", error.reason());

        if let Some(path) = &self.output {
            for (index, _) in &kernels {
                executable.code(*index, &target, &variant).map_err(reason)?;
            }
            std::fs::write(path, executable.save())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let Some(show) = self.show.or((self.output.is_none() || self.json).then_some(Show::Report))
        else {
            return Ok(());
        };
        let variant = Variant {
            known_words: self.local_size.into_iter().flat_map(size_words).collect(),
            ..variant
        };
        let mut entries = Vec::new();
        for (index, kernel) in kernels {
            let text =
                executable.explain(index, &target, &variant, show.listing()).map_err(reason)?;
            let (name, local, private) =
                (&kernel.name, kernel.static_local_bytes, kernel.private_bytes);
            if self.json {
                entries.push(json!({ "kernel": name, "local_bytes": local, "private_bytes": private, "text": text }));
            } else if let Show::Report = show {
                let lines: String = text.lines().map(|line| format!("  {line}\n")).collect();
                print(format!(
                    "{name}: before optimising, {local} bytes of local variables and {private} of private\n{lines}"
                ))?;
            } else {
                print(text)?;
            }
        }
        if self.json { print(format!("{:#}\n", Value::Array(entries))) } else { Ok(()) }
    }
}
