//! `ferrule compile`

mod passes;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ferrule_binary::code::{ParseError, Target, Variant};
use ferrule_binary::container::{self, InvalidBinary, Saved};
use ferrule_binary::explain::{Explanation, PassOptions};
use ferrule_binary::include::Dependency;
use ferrule_binary::isa::Isa;
use ferrule_binary::program::{KernelInfo, Module};
use ferrule_binary::protocol::{Input, Job, Listing};
use ferrule_binary::text;
use ferrule_runtime::compiler::compiler;
use ferrule_runtime::executable::Executable;
use ferrule_runtime::process::complain;
use serde_json::{Value, json};

use self::passes::PassArgs;
use crate::{print, tell};

/// Build OpenCL C or SPIR-V ahead of time, and show what the compiler made of it
#[derive(clap::Args)]
pub struct Compile {
    /// OpenCL C source, a SPIR-V module, or a program binary
    #[arg(required_unless_present = "list_passes")]
    file: Option<PathBuf>,
    /// The device to build for, which need not be present
    #[arg(long, value_parser = device(), default_value = "cpu")]
    #[arg(default_value_if("show", "ptx", "gpu"))]
    device: Target,
    /// Build options, as clBuildProgram takes them
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    options: OsString,
    /// What to show of each kernel [default: the report, or with --output or --dump-after nothing]
    #[arg(long, value_enum)]
    show: Option<Show>,
    /// Make machine code for this kernel alone
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Show code that is specialised for this size of group, as a launch gets it
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = with_local_size)]
    local_size: Option<Variant>,
    /// Build this variant, which a trace or the log names for each launch
    #[arg(long, value_name = "TEXT", default_value = USUAL_VARIANT, conflicts_with = "local_size")]
    variant: Variant,
    /// Write a binary for clCreateProgramWithBinary
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    passes: PassArgs,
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
        PossibleValue::new("gpu").help("An NVIDIA Hopper GPU, driven directly"),
    ];
    let for_cuda = Target::all_for_cuda().map(|target| {
        let name = target.to_string();
        PossibleValue::new(&name).hide(name.contains('+'))
    });
    let names = kinds.into_iter().chain(Isa::all().map(|isa| isa.name().into())).chain(for_cuda);
    PossibleValuesParser::new(names).try_map(|name| name.parse())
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

/// What all but the very largest launches use.
const USUAL_VARIANT: &str = "narrow";

fn with_local_size(text: &str) -> Result<Variant, ParseError> {
    format!("{USUAL_VARIANT} local={}", text.split_whitespace().collect::<String>()).parse()
}

/// Under whatever names.
fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path: &Path| {
        path.metadata().ok().filter(|found| found.is_file()).map(|found| (found.dev(), found.ino()))
    };
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

impl Compile {
    fn build(&self, file: &Path) -> Result<Executable> {
        let name = file.display().to_string();
        let bytes = &std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
        // Clang would take a leading dash for an option.
        let start = if name.starts_with('-') { "./" } else { "" };
        let path = &format!("{start}{}", text::from_bytes(file.as_os_str().as_bytes()));
        let input = if ferrule_binary::spirv::words(bytes).is_ok() || name.ends_with(".spv") {
            Input::Spirv { bytes, constants: Vec::new() }
        } else {
            Input::File { path, text: bytes }
        };
        let options = &text::from_bytes(self.options.as_bytes());
        let capabilities = match self.device {
            Target::Cpu(_) => ferrule_cpu::capabilities(),
            Target::Nvidia { .. } | Target::Cuda(_) => ferrule_nvidia::capabilities(),
        };
        // For no compiler's identity, a binary opens as its portable IR.
        let saved = match container::load(bytes, &Default::default()) {
            Ok(Saved::Foreign(ir)) => Some(ir),
            Ok(Saved::Native { module, .. }) => Some(module.portable_ir().to_vec()),
            Err(InvalidBinary::NotOurs) => None,
            Err(invalid) => bail!("cannot read {name}: {invalid}"),
        };
        let job = saved
            .as_deref()
            .map_or(Job::Compile { input, options, link: true }, |ir| Job::link([ir], ""));
        let build = compiler().build(job, &capabilities.language);
        tell(&build.log);
        if let Some(output) = &self.output {
            let mut inputs = build.dependencies.iter().map(Dependency::path).chain([file]);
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
        let target = &self.device;
        let Some(file) = self.file.as_deref().filter(|_| !self.passes.list_passes) else {
            return print(passes::list(target, self.json)?);
        };
        let options = self.passes.options(target)?;
        let executable = self.build(file)?;
        let mut kernels: Vec<_> = executable.module().kernels.iter().enumerate().collect();
        if let Some(wanted) = &self.kernel {
            kernels.retain(|(_, kernel)| kernel.name == *wanted);
            ensure!(!kernels.is_empty(), "{} has no kernel {wanted}", file.display());
        }
        if kernels.is_empty() {
            complain(format_args!("{} has no kernels", file.display()));
        }

        if let Some(path) = &self.output {
            for (index, _) in &kernels {
                executable.code(*index, target, &self.variant).map_err(reason)?;
            }
            std::fs::write(path, executable.save())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let has_other_output = self.output.is_some() || !options.dump_after.is_empty();
        let show = self.show.or((self.json || !has_other_output).then_some(Show::Report));
        if show.is_none() && options == PassOptions::default() {
            return Ok(());
        }
        let mut entries = Vec::new();
        let outcome = kernels.into_iter().try_for_each(|(index, kernel)| {
            let listing = show.map_or(Listing::Ir, Show::listing);
            let variant = self.local_size.as_ref().unwrap_or(&self.variant);
            let found = executable.inspect(index, target, variant, listing, &options);
            let found = found.map_err(reason)?;
            match self.json {
                true => entries.push(as_json(kernel, &found, &options)),
                false => print(as_text(kernel, &found, show))?,
            }
            let failure = |why| anyhow!("no machine code for kernel '{}': {why}", kernel.name);
            found.listing.map(drop).map_err(failure)
        });
        // The dumps up to a failure help to find its cause.
        if self.json && (outcome.is_ok() || !options.dump_after.is_empty()) {
            print(format!("{:#}\n", Value::Array(entries)))?;
        }
        match options.disabled.join(", ") {
            names if names.is_empty() => outcome,
            names => outcome.with_context(|| format!("without {names}")),
        }
    }
}

fn reason(error: ferrule_runtime::Error) -> anyhow::Error {
    anyhow!("{}", error.reason())
}

fn as_json(kernel: &KernelInfo, found: &Explanation, options: &PassOptions) -> Value {
    let mut entry = json!({
        "kernel": kernel.name,
        "local_bytes": kernel.static_local_bytes,
        "private_bytes": kernel.private_bytes,
        "text": found.listing.as_ref().ok(),
    });
    if !options.dump_after.is_empty() {
        entry["dumps"] = found.dumps.iter().map(passes::dump_json).collect();
    }
    if options.time {
        entry["times"] = found.times.iter().map(passes::time_json).collect();
    }
    entry
}

fn as_text(kernel: &KernelInfo, found: &Explanation, show: Option<Show>) -> String {
    let KernelInfo { name, static_local_bytes: local, private_bytes: private, .. } = kernel;
    let mut text: String = found.dumps.iter().map(|dump| passes::dump_text(name, dump)).collect();
    match (&found.listing, show) {
        (Ok(report), Some(Show::Report)) => {
            text += &format!(
                "{name}: before optimising, {local} bytes of local variables and {private} of private\n"
            );
            text.extend(report.lines().map(|line| format!("  {line}\n")));
        }
        (Ok(listing), Some(_)) => text += listing,
        _ => {}
    }
    if !found.times.is_empty() {
        text += &passes::times_text(name, &found.times);
    }
    text
}
