//! Named passes, each of which can be dumped, verified, timed and switched off.
//!
//! A pipeline is a constant table of passes over a [`State`], which holds the module and the passes'
//! results. Each result starts with a value that is right when its pass does not run.
//!
//! ```text
//! type Pass = pipeline::Pass<Lowering<'static>>;
//!
//! const LOWER: &[Pass] = &[
//!     Pass::new("link-builtins", |it| library::link(&it.module)).required(),
//!     Pass::infallible("drop-restrict", drop_restrict).when(|it| it.may_communicate),
//!     Pass::analysis("roots", |it| Ok(describe_roots(it))),
//! ];
//!
//! runner.run(LOWER, &mut lowering)?;
//! ```
//!
//! The alias lets the closures go without types. A pass may run another table, if its state holds the
//! [`Runner`].

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use ferrule_binary::explain::{Dump, Outcome, PassInfo, PassKind, PassOptions, PassTime};

use crate::llvm::Module;

/// What the passes of one table work on.
pub trait State {
    /// This type with its lifetime set to `'a`, so that a constant table suits every lifetime.
    type With<'a>: State;

    fn module(&self) -> &Module;

    /// The text that is shown after a pass.
    fn dump(&self) -> String {
        self.module().to_string()
    }
}

pub struct Pass<S: State> {
    name: &'static str,
    kind: PassKind,
    action: Action<S>,
    condition: Option<for<'a> fn(&S::With<'a>) -> bool>,
}

enum Action<S: State> {
    Fallible(for<'a> fn(&mut S::With<'a>) -> Result<()>),
    Infallible(for<'a> fn(&mut S::With<'a>)),
    Describe(for<'a> fn(&S::With<'a>) -> Result<String>),
}

impl<S: State> Pass<S> {
    pub const fn new(name: &'static str, run: for<'a> fn(&mut S::With<'a>) -> Result<()>) -> Self {
        Self { name, kind: PassKind::Optional, action: Action::Fallible(run), condition: None }
    }

    pub const fn infallible(name: &'static str, run: for<'a> fn(&mut S::With<'a>)) -> Self {
        Self { name, kind: PassKind::Optional, action: Action::Infallible(run), condition: None }
    }

    /// An entry that runs only when it is dumped. It must leave the module as it is.
    pub const fn analysis(
        name: &'static str,
        describe: for<'a> fn(&S::With<'a>) -> Result<String>,
    ) -> Self {
        Self { name, kind: PassKind::Analysis, action: Action::Describe(describe), condition: None }
    }

    /// The entry is skipped unless `condition` holds when its turn comes.
    pub const fn when(self, condition: for<'a> fn(&S::With<'a>) -> bool) -> Self {
        Self { condition: Some(condition), ..self }
    }

    /// The later passes cannot work without this one. Switched off, it is dumped and the run then fails.
    pub const fn required(self) -> Self {
        Self { kind: PassKind::Required, ..self }
    }
}

/// Describes a table. `phase` is the folder of its source, and of its file tests.
pub fn list<S: State>(phase: &str, table: &[Pass<S>]) -> Vec<PassInfo> {
    let describe = |pass: &Pass<S>| PassInfo {
        phase: phase.into(),
        name: pass.name.into(),
        kind: pass.kind,
        is_conditional: pass.condition.is_some(),
    };
    table.iter().map(describe).collect()
}

/// Runs tables as its options say, and collects their dumps and times. The default only runs them.
#[derive(Default)]
pub struct Runner {
    options: PassOptions,
    scopes: RefCell<Vec<String>>,
    dumps: RefCell<Vec<Dump>>,
    times: RefCell<Vec<PassTime>>,
    /// The sum of `times`.
    counted: Cell<Duration>,
}

impl Runner {
    pub fn new(options: PassOptions) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn options(&self) -> &PassOptions {
        &self.options
    }

    pub fn run<S: State>(&self, table: &[Pass<S>], state: &mut S::With<'_>) -> Result<()> {
        table.iter().try_for_each(|pass| self.run_pass(pass, state))
    }

    /// Names what `work` runs its passes on, such as one region, in their dumps.
    pub fn within<T>(&self, scope: impl std::fmt::Display, work: impl FnOnce() -> T) -> T {
        if self.options.dump_after.is_empty() {
            return work();
        }
        self.scopes.borrow_mut().push(scope.to_string());
        let result = work();
        self.scopes.borrow_mut().pop();
        result
    }

    /// Counts `work` under `name`. This also serves what is no pass, such as the code generator.
    pub fn time<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        if !self.options.time {
            return work();
        }
        let (result, own) = self.measure(work);
        let mut times = self.times.borrow_mut();
        match times.iter_mut().find(|entry| entry.pass == name) {
            Some(entry) => (entry.runs, entry.time) = (entry.runs + 1, entry.time + own),
            None => times.push(PassTime { pass: name.into(), runs: 1, time: own }),
        }
        result
    }

    /// The dumps and the times, each in the order in which their passes ended.
    pub fn finish(self) -> (Vec<Dump>, Vec<PassTime>) {
        (self.dumps.into_inner(), self.times.into_inner())
    }

    /// The time that `work` takes outside inner calls of this function.
    fn measure<T>(&self, work: impl FnOnce() -> T) -> (T, Duration) {
        let (start, before) = (Instant::now(), self.counted.get());
        let result = work();
        let elapsed = start.elapsed();
        (result, elapsed.saturating_sub(self.counted.replace(before + elapsed) - before))
    }

    fn run_pass<S: State>(&self, pass: &Pass<S>, state: &mut S::With<'_>) -> Result<()> {
        let (name, PassOptions { disabled, dump_after, verify_each, .. }) =
            (pass.name, &self.options);
        let has = |names: &[String], wanted| names.iter().any(|name| name == wanted);
        let outcome = if pass.condition.is_some_and(|holds| !holds(state)) {
            Outcome::Skipped
        } else if has(disabled, name) {
            Outcome::SwitchedOff
        } else {
            Outcome::Ran
        };
        match (&pass.action, outcome) {
            (Action::Fallible(run), Outcome::Ran) => self.time(name, || run(state))?,
            (Action::Infallible(run), Outcome::Ran) => self.time(name, || run(state)),
            _ => {}
        }

        if has(dump_after, name) || has(dump_after, PassOptions::ALL) && outcome != Outcome::Skipped
        {
            // Measured, so that an enclosing pass is not charged for it.
            let (text, _) = self.measure(|| match (&pass.action, outcome) {
                (Action::Describe(describe), Outcome::Ran) => describe(state),
                (Action::Describe(_), _) => Ok(String::new()),
                _ => Ok(state.dump()),
            });
            let scope = self.scopes.borrow().join(", ");
            self.dumps.borrow_mut().push(Dump { pass: name.into(), scope, outcome, text: text? });
        }
        ensure!(
            outcome != Outcome::SwitchedOff || pass.kind != PassKind::Required,
            "the pass `{name}` cannot be switched off, since the later passes need it"
        );
        // A pass that lacks its usual input may make invalid IR, on which LLVM could crash.
        let verifies = *verify_each || !disabled.is_empty();
        if verifies && outcome == Outcome::Ran && pass.kind != PassKind::Analysis {
            let (verdict, _) = self.measure(|| state.module().verify());
            verdict.with_context(|| format!("after the pass `{name}`"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
