//! One `// test:` line, with the check lines that follow it.

use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use ferrule_binary::code::{Target, Variant};
use ferrule_binary::explain::{Dump, Explanation, PassOptions};
use ferrule_binary::language::Language;
use ferrule_binary::program::{KernelInfo, Module};
use ferrule_binary::protocol::{Job, Listing};
use ferrule_compiler::{front, llvm};
use filecheck::{Checker, CheckerBuilder, NO_VARIABLES};

/// OpenCL C, or LLVM IR for what only SPIR-V programs have.
pub struct Source {
    pub text: String,
    pub is_ir: bool,
}

impl Source {
    /// The comments that have a line to themselves, with their line numbers.
    fn comments(&self) -> impl Iterator<Item = (usize, &str)> {
        let start = if self.is_ir { ";" } else { "//" };
        let lines = (1..).zip(self.text.lines());
        lines.filter_map(move |(number, line)| Some((number, line.trim().strip_prefix(start)?)))
    }

    fn build(&self, options: &str) -> Result<Module> {
        if !self.is_ir {
            return front::build_source(&self.text, options);
        }
        let context = llvm::Context::enter();
        let bitcode = llvm::Module::from_text(&self.text)?.to_bitcode();
        drop(context);
        let job = Job::link([&bitcode[..]], "");
        let built = front::build(&job, &Language::portable(), Path::new(""));
        built.module.map_err(|_| anyhow!(built.log))
    }
}

pub struct Case {
    pub line: usize,
    pub targets: Vec<Target>,
    build_options: String,
    /// All kernels, if there is none.
    kernel: Option<String>,
    /// A pass, a listing or `error`.
    show: String,
    disabled: Vec<String>,
    is_narrow: bool,
    /// The terms of the variant, in which `@NAME` may stand for an argument's offset.
    terms: Vec<String>,
    checker: Checker,
}

impl Case {
    pub fn all_in(source: &Source, pass: &str, device: &str) -> Result<Vec<Self>> {
        let mut sections: Vec<(usize, &str, CheckerBuilder)> = Vec::new();
        for (number, comment) in source.comments() {
            if let Some(header) = comment.trim_start().strip_prefix("test:") {
                sections.push((number, header, CheckerBuilder::new()));
            } else if let Some((.., checks)) = sections.last_mut() {
                checks.directive(comment).with_context(|| format!("line {number}"))?;
            }
        }
        let parse = |(line, header, mut checks): (_, _, CheckerBuilder)| {
            let case = Self {
                line,
                targets: vec![device.parse()?],
                build_options: "-cl-std=CL3.0".into(),
                kernel: None,
                show: pass.into(),
                disabled: Vec::new(),
                is_narrow: true,
                terms: Vec::new(),
                checker: checks.finish(),
            };
            case.with_header(header).with_context(|| format!("line {line}"))
        };
        sections.into_iter().map(parse).collect()
    }

    fn with_header(mut self, header: &str) -> Result<Self> {
        ensure!(!self.checker.is_empty(), "no check line follows");
        for word in shlex::split(header).context("a quote is not closed")? {
            match word.split_once('=') {
                Some(("device", names)) => {
                    self.targets = names.split(',').map(str::parse).collect::<Result<_, _>>()?;
                }
                Some(("options", options)) => self.build_options += &format!(" {options}"),
                Some(("kernel", name)) => self.kernel = Some(name.into()),
                Some(("show", what)) => self.show = what.into(),
                Some(("disable", names)) => self.disabled.extend(names.split(',').map(Into::into)),
                None if word == "wide" => self.is_narrow = false,
                _ => self.terms.push(word),
            }
        }
        Ok(self)
    }

    fn variant(&self, kernel: &KernelInfo) -> Result<Variant> {
        let mut text = self.terms.join(" ");
        for arg in &kernel.args {
            text = text.replace(&format!("@{}=", arg.name), &format!("@{}=", arg.offset));
        }
        Ok(Variant { narrow: self.is_narrow, ..text.parse()? })
    }

    /// What the check lines are matched against.
    pub fn output(&self, source: &Source, target: &Target, off: Option<&str>) -> Result<String> {
        let program = source.build(&self.build_options)?;
        let (listing, dumped) = match self.show.as_str() {
            "report" => (Listing::Report, None),
            "ir" => (Listing::Ir, None),
            "asm" | "error" => (Listing::Assembly, None),
            pass => (Listing::Ir, Some(pass.to_owned())),
        };
        let options = PassOptions {
            disabled: self.disabled.iter().cloned().chain(off.map(Into::into)).collect(),
            dump_after: Vec::from_iter(dumped.clone()),
            verify_each: true,
            time: false,
        };
        let mut output = String::new();
        for (index, kernel) in program.kernels.iter().enumerate() {
            if self.kernel.as_ref().is_some_and(|name| *name != kernel.name) {
                continue;
            }
            let variant = self.variant(kernel)?;
            let Explanation { listing, dumps, .. } =
                ferrule_compiler::inspect(&program, index, target, &variant, listing, &options)?;
            output += &format!("; kernel {}\n", kernel.name);
            output += &match listing {
                Err(error) if self.show == "error" => format!("error: {error}\n"),
                Ok(_) if self.show == "error" => "accepted\n".into(),
                // The dump of a pass that is switched off counts, even if later passes fail.
                Err(error) if off.is_none() || dumps.is_empty() => bail!(error),
                Ok(text) if dumped.is_none() => text,
                _ => dumps.iter().map(dump_text).collect(),
            };
        }
        ensure!(!output.is_empty(), "there is no such kernel");
        Ok(output)
    }

    pub fn expect(&self, output: &str) -> Result<()> {
        match self.checker.explain(output, NO_VARIABLES)? {
            (true, _) => Ok(()),
            (false, matches) => Err(anyhow!("the checks fail:\n{}{matches}", self.checker)),
        }
    }
}

/// Without its outcome, by which a test could tell that the pass is off even if it had no effect.
fn dump_text(Dump { scope, text, .. }: &Dump) -> String {
    if scope.is_empty() { text.clone() } else { format!("; {scope}\n{text}") }
}
