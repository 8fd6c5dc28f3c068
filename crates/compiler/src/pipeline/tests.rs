use super::*;
use crate::llvm::{Context, Type};

struct Word<'a> {
    module: Module,
    text: String,
    runner: &'a Runner,
}

impl State for Word<'_> {
    type With<'a> = Word<'a>;

    fn module(&self) -> &Module {
        &self.module
    }

    fn dump(&self) -> String {
        self.text.clone()
    }
}

type Pass = super::Pass<Word<'static>>;

const OUTER: &[Pass] = &[
    Pass::infallible("a", |it| it.text += "a").required(),
    Pass::infallible("b", |it| it.text += "b"),
    Pass::infallible("c", |it| it.text += "c").when(|it| !it.text.contains('b')),
    Pass::analysis("length", |it| Ok(it.text.len().to_string())),
    Pass::new("twice", |it| {
        (1..=2).try_for_each(|round| it.runner.within(round, || it.runner.run(INNER, it)))
    }),
];

const INNER: &[Pass] = &[Pass::infallible("d", |it| it.text += "d")];

fn run(table: &[Pass], options: PassOptions) -> (Result<String>, Vec<String>, Vec<PassTime>) {
    let (_context, runner) = (Context::enter(), Runner::new(options));
    let mut word = Word { module: Module::empty(), text: String::new(), runner: &runner };
    let result = runner.run(table, &mut word).map(|()| word.text);
    let (dumps, times) = runner.finish();
    let show = |it: Dump| format!("{}({}) {:?} {}", it.pass, it.scope, it.outcome, it.text);
    (result, dumps.into_iter().map(show).collect(), times)
}

fn options(disabled: &str, dump_after: &str) -> PassOptions {
    let names = |text: &str| text.split_whitespace().map(String::from).collect();
    PassOptions { disabled: names(disabled), dump_after: names(dump_after), ..Default::default() }
}

#[test]
fn without_options_nothing_is_recorded_and_no_analysis_runs() {
    let (text, dumps, times) = run(OUTER, PassOptions::default());
    assert_eq!((&*text.unwrap(), dumps.len(), times.len()), ("abdd", 0, 0));
    run(&[Pass::analysis("never", |_| unreachable!())], PassOptions::default()).0.unwrap();
}

#[test]
fn dumps_say_where_and_whether_their_pass_ran() {
    let (_, dumps, _) = run(OUTER, options("", "all"));
    let inner = ["d(1) Ran abd", "d(2) Ran abdd", "twice() Ran abdd"];
    assert_eq!(dumps, [["a() Ran a", "b() Ran ab", "length() Ran 2"], inner].concat());
    assert_eq!(run(OUTER, options("", "c")).1, ["c() Skipped ab"]);
    assert_eq!(run(OUTER, options("b", "b c")).1, ["b() SwitchedOff a", "c() Ran ac"]);
}

#[test]
fn a_required_pass_that_is_switched_off_is_dumped_and_ends_the_run() {
    let (result, dumps, _) = run(OUTER, options("a", "all"));
    assert!(result.unwrap_err().to_string().contains("`a` cannot be switched off"));
    assert_eq!(dumps, ["a() SwitchedOff "]);
}

#[test]
fn the_verifier_names_the_pass_that_broke_the_module() {
    const BROKEN: &[Pass] = &[Pass::infallible("empty-block", |it| {
        it.module.add_function("f", Type::function(Type::void(), &[])).append_block();
    })];
    run(BROKEN, PassOptions::default()).0.unwrap();
    let error = run(BROKEN, PassOptions { verify_each: true, ..Default::default() }).0.unwrap_err();
    assert!(format!("{error:#}").starts_with("after the pass `empty-block`: invalid IR"));
}

#[test]
fn the_runs_of_one_pass_are_timed_together() {
    let (_, _, times) = run(OUTER, PassOptions { time: true, ..Default::default() });
    let runs: Vec<_> = times.iter().map(|entry| (&*entry.pass, entry.runs)).collect();
    assert_eq!(runs, [("a", 1), ("b", 1), ("d", 2), ("twice", 1)]);
}
