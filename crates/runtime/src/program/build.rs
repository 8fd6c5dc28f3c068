//! Building, compiling and linking. The front end runs once for all devices that share an input and a
//! language.

use std::sync::Arc;

use ferrule_binary::code::{Target, Variant};
use ferrule_binary::include::Header;
use ferrule_binary::language::Language;
use ferrule_binary::program::{Module, ModuleKind};
use ferrule_binary::protocol::{Input, Job, Listing, Refusal};
use ferrule_binary::text;

use super::{DeviceBuild, Origin, Product, Program};
use crate::cl::*;
use crate::compiler::compiler;
use crate::context::{Context, Member};
use crate::executable::Executable;
use crate::platform::LogicalDevice;
use crate::settings::settings;
use crate::{Error, Result, bail, check, dump, ensure, process};

/// What the front end made, before it is checked against a device.
#[derive(Clone)]
struct Outcome {
    product: std::result::Result<Product, Refusal>,
    log: String,
}

impl Outcome {
    fn of(job: Job, language: &Language) -> Self {
        let folder = dump::job(&job);
        let build = compiler().build(job, language);
        let product = build.module.map(|module| match module.kind {
            ModuleKind::Executable => {
                let executable = Executable::new(module, Vec::new());
                dump::executable(&executable, folder);
                Product::install(Arc::new(executable))
            }
            _ => Product::Unlinked(Arc::new(module)),
        });
        Self { product, log: build.log }
    }

    /// Adds to the log what each kernel's most general code needs of the device.
    fn with_reports(&self, target: &Target) -> Self {
        let mut outcome = self.clone();
        if let Ok(Product::Executable(installed)) = &self.product {
            let (executable, general) = (&installed.executable, Variant::default());
            for (index, kernel) in executable.module().kernels.iter().enumerate() {
                let report = executable.explain(index, target, &general, Listing::Report);
                let report = report.unwrap_or_else(|error| error.to_string());
                outcome.log += &format!("kernel '{}': {}\n", kernel.name, report.trim_end());
            }
        }
        outcome
    }

    /// Gives the device its own program-scope variables, unless it cannot run the kernels.
    fn for_device(&self, device: &LogicalDevice) -> Self {
        let Ok(Product::Executable(installed)) = &self.product else { return self.clone() };
        let executable = &installed.executable;
        match device.capabilities().check_kernels(&executable.module().kernels) {
            Ok(()) => {
                Self { product: Ok(Product::install(executable.clone())), log: self.log.clone() }
            }
            Err(errors) => Self { product: Err(Refusal::Failed), log: self.log.clone() + &errors },
        }
    }
}

/// The outcome at each position, for which `run` is called once with each distinct input.
fn once_for_each_input<T: PartialEq>(
    inputs: impl Iterator<Item = (usize, T)>,
    run: impl Fn(&T) -> Outcome,
) -> Vec<(usize, Outcome)> {
    let mut done: Vec<(T, Outcome)> = Vec::new();
    let outcome_of = |(position, input): (usize, T)| {
        let index = done.iter().position(|(earlier, _)| *earlier == input).unwrap_or_else(|| {
            let outcome = run(&input);
            done.push((input, outcome));
            done.len() - 1
        });
        (position, done[index].1.clone())
    };
    inputs.map(outcome_of).collect()
}

/// The codes for invalid options and for any other failure.
type ErrorCodes = (i32, i32);

impl Program {
    /// `clBuildProgram`, for all of the program's devices if `devices` is empty. An outer error
    /// means that the build did not begin.
    pub fn build(&self, devices: &[Arc<LogicalDevice>], options: &[u8]) -> Result<Result<()>> {
        let positions = self.positions(devices)?;
        let codes = (CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE);
        match &self.origin {
            Origin::Link => bail!(CL_INVALID_OPERATION, "a linked program cannot be built again"),
            Origin::Binaries(products) => {
                self.begin(&positions, options)?;
                let outcomes = positions.iter().map(|&position| {
                    (position, from_binary(&products[position], self.language_at(position)))
                });
                Ok(self.finish(outcomes.collect(), codes))
            }
            _ => self.translate(&positions, options, Vec::new(), true, codes),
        }
    }

    /// `clCompileProgram`; see [`Self::build`].
    pub fn compile(
        &self,
        devices: &[Arc<LogicalDevice>],
        options: &[u8],
        headers: &[(String, Arc<Self>)],
    ) -> Result<Result<()>> {
        let header = |(name, program): &(String, Arc<Self>)| {
            program.check_context(&self.context)?;
            let Origin::Source(text) = &program.origin else {
                bail!(CL_INVALID_OPERATION, "the header '{name}' has no source")
            };
            Ok(Header { name: name.clone(), text: text.clone() })
        };
        let headers = headers.iter().map(header).collect::<Result<_>>()?;
        let codes = (CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE);
        self.translate(&self.positions(devices)?, options, headers, false, codes)
    }

    /// `clLinkProgram`. A link that fails still gives a program, which holds the log.
    pub fn link(
        context: &Arc<Context>,
        devices: &[Arc<LogicalDevice>],
        options: &[u8],
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        inputs.iter().try_for_each(|input| input.check_context(context))?;
        let members: Vec<&Member> = match devices {
            [] => context.members().iter().collect(),
            _ => devices.iter().map(|device| context.member(device)).collect::<Result<_>>()?,
        };
        let mut jobs = Vec::new();
        for (position, member) in members.iter().enumerate() {
            let modules: Vec<_> =
                inputs.iter().filter_map(|input| input.linkable(member)).collect();
            ensure!(
                modules.is_empty() || modules.len() == inputs.len(),
                CL_INVALID_OPERATION,
                "only some inputs are objects or libraries for a device"
            );
            jobs.extend((!modules.is_empty()).then_some((position, modules)));
        }
        ensure!(!jobs.is_empty(), CL_INVALID_OPERATION, "no input is an object or a library");

        let indices = members.iter().map(|member| member.index).collect();
        let program = Self::new(context, indices, Origin::Link);
        program.begin(&jobs.iter().map(|job| job.0).collect::<Vec<_>>(), options)?;
        let options = text::from_bytes(options);
        let inputs = jobs
            .iter()
            .map(|(position, modules)| (*position, (modules, program.language_at(*position))));
        let outcomes = once_for_each_input(inputs, |(modules, language)| {
            Outcome::of(
                Job::link(modules.iter().map(|module| module.portable_ir()), &options),
                language,
            )
        });
        match program.finish(outcomes, (CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE)) {
            Err(error) if error.code() == CL_INVALID_LINKER_OPTIONS => Err(error),
            linked => Ok((program, linked)),
        }
    }

    fn translate(
        &self,
        positions: &[usize],
        options: &[u8],
        headers: Vec<Header>,
        link: bool,
        codes: ErrorCodes,
    ) -> Result<Result<()>> {
        let input = match &self.origin {
            Origin::Source(text) => Input::Source { text, headers: headers.into() },
            Origin::Spirv(bytes, _) => {
                let constants = self.state.lock().spec_constants.clone().into_iter().collect();
                Input::Spirv { bytes, constants }
            }
            _ => bail!(CL_INVALID_OPERATION, "the program has neither source nor SPIR-V"),
        };
        self.begin(positions, options)?;
        let options = &with_own_options(&text::from_bytes(options), &input);
        let job = Job::Compile { input, options, link };
        let languages = positions.iter().map(|&position| (position, self.language_at(position)));
        let mut outcomes =
            once_for_each_input(languages, |language| Outcome::of(job.clone(), language));
        if options.split_whitespace().any(|word| word == "-cl-nv-verbose") {
            for (position, outcome) in &mut outcomes {
                let info = self.device_at(*position).info();
                if info.capabilities.has("cl_nv_compiler_options") {
                    *outcome = outcome.with_reports(&info.target);
                }
            }
        }
        Ok(self.finish(outcomes, codes))
    }

    /// A build for a device is one for its sub-devices too.
    fn positions(&self, devices: &[Arc<LogicalDevice>]) -> Result<Vec<usize>> {
        devices.iter().try_for_each(|device| self.position_of(device).map(drop))?;
        let named =
            |device: &LogicalDevice| devices.iter().any(|named| std::ptr::eq(&**named, device));
        let chosen = |member: &Member| devices.is_empty() || member.device.lineage().any(named);
        Ok(self
            .members()
            .enumerate()
            .filter(|position| chosen(position.1))
            .map(|position| position.0)
            .collect())
    }

    fn device_at(&self, position: usize) -> &LogicalDevice {
        &self.context.members()[self.members[position]].device
    }

    fn language_at(&self, position: usize) -> &Language {
        &self.device_at(position).capabilities().language
    }

    fn check_context(&self, context: &Arc<Context>) -> Result<()> {
        let is_same = Arc::ptr_eq(&self.context, context);
        ensure!(is_same, CL_INVALID_CONTEXT, "the programs belong to different contexts");
        Ok(())
    }

    fn linkable(&self, member: &Member) -> Option<Arc<Module>> {
        match self.build_for(&member.device).ok()?.product? {
            Product::Unlinked(module) => Some(module),
            Product::Executable(_) | Product::Foreign(_) => None,
        }
    }

    fn begin(&self, positions: &[usize], options: &[u8]) -> Result<()> {
        let mut state = self.state.lock();
        ensure!(state.attached_kernels == 0, CL_INVALID_OPERATION, "the program still has kernels");
        let is_busy =
            positions.iter().any(|&position| state.builds[position].status == CL_BUILD_IN_PROGRESS);
        ensure!(!is_busy, CL_INVALID_OPERATION, "an earlier build has not finished");
        for &position in positions {
            let started = DeviceBuild::new(CL_BUILD_IN_PROGRESS, None);
            state.builds[position] = DeviceBuild { options: options.to_vec(), ..started };
        }
        Ok(())
    }

    fn finish(&self, outcomes: Vec<(usize, Outcome)>, (invalid, failed): ErrorCodes) -> Result<()> {
        let mut result = Ok(());
        let mut state = self.state.lock();
        for (position, outcome) in outcomes {
            let Outcome { product, log } = outcome.for_device(self.device_at(position));
            if let Err(refusal) = product {
                let code = if refusal == Refusal::InvalidOptions { invalid } else { failed };
                result = Err(Error::new(code, log.trim_end().to_owned()));
            }
            let build = &mut state.builds[position];
            build.status = if product.is_ok() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
            (build.product, build.log) = (product.ok(), log);
        }
        result
    }
}

/// Adds to the application's options what the settings, the checker and a debugger need.
fn with_own_options(options: &str, input: &Input) -> String {
    let options = format!("{options} {}", settings().build_options);
    let line_tables = check::is_on().then(|| "-gline-tables-only".into());
    let source = match input {
        Input::Source { text, .. }
            if options.split_whitespace().any(|it| it == "-g") && process::is_debugged() =>
        {
            dump::source_option(text)
        }
        _ => None,
    };
    line_tables.into_iter().chain(source).chain([options]).collect::<Vec<_>>().join(" ")
}

/// The options of such a build are ignored: the front end has long since run.
fn from_binary(product: &Product, language: &Language) -> Outcome {
    match product {
        Product::Executable(installed) => {
            dump::executable(&installed.executable, None);
            Outcome { product: Ok(product.clone()), log: String::new() }
        }
        Product::Foreign(ir) => Outcome::of(Job::link([&ir[..]], ""), language),
        Product::Unlinked(module) => Outcome::of(Job::link([module.portable_ir()], ""), language),
    }
}
