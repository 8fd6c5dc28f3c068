//! What a case works with: a device, inputs, a clock and checks.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Debug};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ferrule_client::{Argument, Buffer, Context, Device, Kernel, Kind, Plain, Program, Queue};

const WARM_UP: Duration = Duration::from_millis(100);
/// For a GPU's throughput: from idle it takes a while to reach its full clock.
const HUGE_WARM_UP: Duration = Duration::from_secs(1);
const SAMPLING: Duration = Duration::from_millis(100);
const FEWEST_SAMPLES: usize = 3;
/// Results with more elements than this are checked in part.
const MOST_CHECKS: usize = 20_000;
const POISON: u8 = 0xfd;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Size {
    /// Shows launch cost and ragged edges
    Small,
    /// Shows a CPU's throughput
    Large,
    /// Shows a GPU's throughput
    Huge,
}

#[derive(Clone, clap::Args)]
pub struct Options {
    /// cpu or gpu
    #[arg(long, default_value = "cpu")]
    pub device: Kind,
    #[arg(long, value_enum, default_value = "large")]
    pub size: Size,
    /// Report the fastest run in place of the median, for a busy machine
    #[arg(long)]
    pub fastest: bool,
    /// A Python that has PyOpenCL
    #[arg(long, default_value = "python3")]
    pub python: String,
    /// Seeds the inputs
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

impl Options {
    /// A process that measures one case with these options.
    pub fn command(&self, case: &str) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        let size = format!("{:?}", self.size).to_lowercase();
        command.args(["measure", case, "--device", self.device.name(), "--size", &size]);
        command.args(["--python", &self.python, "--seed", &self.seed.to_string()]);
        command.args(self.fastest.then_some("--fastest"));
        Ok(command)
    }

    pub fn typical(&self, mut samples: Vec<f64>) -> f64 {
        samples.sort_by(f64::total_cmp);
        samples[if self.fastest { 0 } else { samples.len() / 2 }]
    }
}

/// The error of a case that needs something the driver or machine does not offer.
#[derive(Debug)]
pub struct Unsupported(pub String);

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "needs {}", self.0)
    }
}

/// The error that ends a case once it has built its programs, if they are only being saved.
#[derive(Debug)]
pub struct Saved;

impl fmt::Display for Saved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the case's programs are saved")
    }
}

/// The form in which a case's source reaches the driver.
#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
    Spirv,
}

type Action = Box<dyn Fn(&Queue) -> Result<()>>;

pub struct Bench {
    pub queue: Queue,
    pub context: Context,
    pub options: Options,
    pub language: Cell<Language>,
    pub seconds: Cell<Option<f64>>,
    /// Where to save the programs, in place of timing them.
    pub program_folder: Option<PathBuf>,
    /// Done before every run.
    restores: RefCell<Vec<Action>>,
    /// Done before the last run, so that results left by an earlier one cannot pass the check.
    poisons: RefCell<Vec<Action>>,
}

/// A size as a kernel's `int`.
pub fn int(size: usize) -> i32 {
    size.try_into().expect("the cases' sizes fit an int")
}

pub fn reals(count: usize, range: Range<f32>) -> Vec<f32> {
    let mut random = fastrand::Rng::new();
    (0..count).map(|_| range.start + random.f32() * (range.end - range.start)).collect()
}

pub fn integers(count: usize, range: Range<i32>) -> Vec<i32> {
    let mut random = fastrand::Rng::new();
    (0..count).map(|_| random.i32(range.clone())).collect()
}

pub fn bits<T: Plain>(count: usize) -> Vec<T> {
    let mut values = vec![T::new_zeroed(); count];
    fastrand::fill(zerocopy::IntoBytes::as_mut_bytes(values.as_mut_slice()));
    values
}

pub fn poison<T: Plain>(count: usize) -> Vec<T> {
    let mut value = T::new_zeroed();
    value.as_mut_bytes().fill(POISON);
    vec![value; count]
}

/// Both ends of `0..count` and about `most` random indices, or all of it if it is short.
pub fn sample(count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return (0..count).collect();
    }
    (0..most).map(|_| fastrand::usize(..count)).chain([0, count - 1]).collect()
}

pub fn expect_equal<T: Debug + PartialEq>(index: usize, got: T, expected: T) -> Result<()> {
    ensure!(got == expected, "wrong result at {index}: {got:?}, not {expected:?}");
    Ok(())
}

/// The tolerance is absolute for values under 1, and relative above.
pub fn expect_near(index: usize, got: impl Into<f64>, expected: f64, tolerance: f64) -> Result<()> {
    let got = got.into();
    let near = (got - expected).abs() <= tolerance * expected.abs().max(1.0);
    ensure!(near, "wrong result at {index}: {got}, not {expected}");
    Ok(())
}

impl Bench {
    pub fn open(options: Options) -> Result<Bench> {
        fastrand::seed(options.seed);
        let context = Context::new(Device::first(options.device)?)?;
        Ok(Bench {
            queue: context.queue(0)?,
            context,
            options,
            language: Cell::new(Language::C),
            seconds: Cell::new(None),
            program_folder: None,
            restores: RefCell::default(),
            poisons: RefCell::default(),
        })
    }

    pub fn pick(&self, small: usize, large: usize, huge: usize) -> usize {
        [small, large, huge][self.options.size as usize]
    }

    pub fn require(&self, present: bool, what: &str) -> Result<()> {
        ensure!(present, Unsupported(what.into()));
        Ok(())
    }

    /// Requires one of the extensions.
    pub fn require_extension(&self, names: &[&str]) -> Result<()> {
        let listed = names.iter().map(|name| self.context.device.has_extension(name));
        self.require(listed.collect::<Result<Vec<_>>>()?.contains(&true), names[0])
    }

    pub fn build(&self, source: &str, options: &str) -> Result<Program> {
        match self.language.get() {
            Language::C => self.build_source(source, options),
            Language::Cxx => self.build_source(source, &format!("{options} -cl-std=CLC++")),
            Language::Spirv => self.context.build_spirv(&self.to_spirv(source, options)?, ""),
        }
    }

    fn build_source(&self, source: &str, options: &str) -> Result<Program> {
        self.save(source.as_bytes(), options)?;
        self.context.build(source, options)
    }

    /// Writes `NAME.program` and `NAME.options`, if programs are being saved. Equal ones get one name.
    fn save(&self, program: &[u8], options: &str) -> Result<()> {
        let Some(folder) = &self.program_folder else { return Ok(()) };
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((program, options));
        std::fs::write(folder.join(format!("{hash:x}.program")), program)?;
        Ok(std::fs::write(folder.join(format!("{hash:x}.options")), options)?)
    }

    pub fn to_spirv(&self, source: &str, options: &str) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("in.cl"), source)?;
        let status = Command::new("clang-22")
            .args("--target=spirv64v1.2 -cl-std=CL1.2 -O2 -c in.cl -o out.spv".split(' '))
            .args(options.split_whitespace())
            .current_dir(&folder)
            .status();
        self.require(status.is_ok(), "clang-22")?;
        let module = std::fs::read(folder.path().join("out.spv"))?;
        self.save(&module, "")?;
        Ok(module)
    }

    pub fn kernel(&self, source: &str, name: &str, arguments: &[&dyn Argument]) -> Result<Kernel> {
        self.build(source, "")?.kernel(name, arguments)
    }

    /// Rounds the range up to whole groups.
    pub fn launch(&self, kernel: &Kernel, global: &[usize], local: &[usize]) -> Result<()> {
        let mut rounded = [0; 3];
        for (axis, size) in global.iter().enumerate() {
            rounded[axis] = size.next_multiple_of(*local.get(axis).unwrap_or(&1));
        }
        self.queue.launch(kernel, &rounded[..global.len()], local)
    }

    pub fn input<T: Plain>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = self.context.allocate(data.len())?;
        self.queue.write(&buffer, 0, data)?;
        Ok(buffer)
    }

    /// A buffer that every run must fill.
    pub fn output<T: Plain>(&self, count: usize) -> Result<Buffer<T>> {
        let buffer = self.context.allocate(count)?;
        let shared = buffer.share()?;
        self.poison_with(move |queue| queue.write(&shared, 0, &poison(count)));
        Ok(buffer)
    }

    pub fn poison_with(&self, action: impl Fn(&Queue) -> Result<()> + 'static) {
        self.poisons.borrow_mut().push(Box::new(action));
    }

    /// A buffer that holds `data` at the start of every run.
    pub fn state<T: Plain>(&self, data: &[T]) -> Result<Buffer<T>> {
        let (original, buffer) = (self.input(data)?, self.context.allocate(data.len())?);
        let shared = buffer.share()?;
        self.restores.borrow_mut().push(Box::new(move |queue| queue.copy(&original, &shared)));
        Ok(buffer)
    }

    fn prepare(&self, actions: &RefCell<Vec<Action>>) -> Result<()> {
        let actions = actions.borrow();
        actions.iter().try_for_each(|action| action(&self.queue))?;
        if actions.is_empty() { Ok(()) } else { self.queue.finish() }
    }

    fn run(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.prepare(&self.restores)?;
        let start = Instant::now();
        work()?;
        self.queue.finish()?;
        ensure!(self.program_folder.is_none(), Saved);
        Ok(start.elapsed().as_secs_f64())
    }

    /// Times `work`, up to the end of what it enqueues, as `operations` equal parts.
    pub fn time_each(&self, operations: usize, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        self.run(&mut work)?; // The first launch may compile.
        let start = Instant::now();
        let warm_up = if matches!(self.options.size, Size::Huge) { HUGE_WARM_UP } else { WARM_UP };
        while start.elapsed() < warm_up {
            self.run(&mut work)?;
        }
        let (start, mut samples) = (Instant::now(), Vec::new());
        while start.elapsed() < SAMPLING || samples.len() < FEWEST_SAMPLES {
            samples.push(self.run(&mut work)?);
        }
        self.prepare(&self.poisons)?;
        samples.push(self.run(&mut work)?);
        self.seconds.set(Some(self.options.typical(samples) / operations as f64));
        Ok(())
    }

    pub fn time(&self, work: impl FnMut() -> Result<()>) -> Result<()> {
        self.time_each(1, work)
    }

    pub fn time_launch(&self, kernel: &Kernel, global: &[usize], local: &[usize]) -> Result<()> {
        self.time(|| self.launch(kernel, global, local))
    }

    /// Adds the time of one run of `work` to the case's figure.
    pub fn time_once(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.queue.finish()?;
        let seconds = self.run(work)?;
        self.seconds.set(Some(self.seconds.get().unwrap_or(0.0) + seconds));
        Ok(())
    }

    /// Calls `check` with a sample of a buffer's indices and elements.
    pub fn check<T: Plain>(
        &self,
        buffer: &Buffer<T>,
        most: usize,
        check: impl Fn(usize, T) -> Result<()>,
    ) -> Result<()> {
        let got = self.queue.read(buffer)?;
        sample(got.len(), most.min(MOST_CHECKS)).into_iter().try_for_each(|i| check(i, got[i]))
    }

    pub fn check_equal<T: Plain + Debug + PartialEq>(
        &self,
        buffer: &Buffer<T>,
        expected: impl Fn(usize) -> T,
    ) -> Result<()> {
        self.check(buffer, MOST_CHECKS, |i, got| expect_equal(i, got, expected(i)))
    }

    pub fn check_near<T: Plain + Into<f64>>(
        &self,
        buffer: &Buffer<T>,
        tolerance: f64,
        expected: impl Fn(usize) -> f64,
    ) -> Result<()> {
        self.check(buffer, MOST_CHECKS, |i, got| expect_near(i, got, expected(i), tolerance))
    }
}

/// The index of the cell at an offset from cell `i`, or of the nearest one on the grid.
pub fn neighbour(i: usize, [width, height]: [usize; 2], [dx, dy]: [isize; 2]) -> usize {
    let step = |at: usize, by, size: usize| at.saturating_add_signed(by).min(size - 1);
    step(i / width, dy, height) * width + step(i % width, dx, width)
}
