//! Compares intervals, ranges and trip counts with brute force on narrow integers.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::interval::Operation;
use super::ranges::{Ranges, Trust};
use super::{Graph, Interval, max_trip_count};
use crate::llvm::{Context, IntPredicate, Module, Value};

const BITS: u32 = 5;

const OPERATIONS: [Operation; 16] = {
    use Operation::*;
    [Add, Sub, Mul, Shl, AShr, LShr, SDiv, UDiv, SRem, URem, And, Or, SMin, SMax, UMin, UMax]
};

const PREDICATES: [(&str, IntPredicate); 10] = {
    use IntPredicate::*;
    [
        ("eq", LLVMIntEQ),
        ("ne", LLVMIntNE),
        ("ult", LLVMIntULT),
        ("ule", LLVMIntULE),
        ("ugt", LLVMIntUGT),
        ("uge", LLVMIntUGE),
        ("slt", LLVMIntSLT),
        ("sle", LLVMIntSLE),
        ("sgt", LLVMIntSGT),
        ("sge", LLVMIntSGE),
    ]
};

fn seeded(cases: u32) -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(cases) }
}

fn wrapped(number: i128) -> i128 {
    number << (128 - BITS) >> (128 - BITS)
}

fn unsigned(number: i128) -> i128 {
    number & ((1 << BITS) - 1)
}

fn members(interval: Interval) -> std::ops::RangeInclusive<i128> {
    interval.min..=interval.max
}

fn pairs(a: Interval, b: Interval) -> impl Iterator<Item = (i128, i128)> {
    members(a).flat_map(move |a| members(b).map(move |b| (a, b)))
}

/// Short intervals are as frequent as long ones, since only they give results that do not wrap.
fn interval() -> impl Strategy<Value = Interval> {
    let full = Interval::full(BITS);
    (members(full), prop_oneof![Just(0), 0..4_i128, 0..32_i128])
        .prop_map(move |(min, length)| Interval::new(min, min + length).intersect(full))
}

/// `None` where the result is undefined, and so may be anything.
fn compute(operation: Operation, a: i128, b: i128) -> Option<i128> {
    use Operation::*;
    let shift = Some(b).filter(|shift| (0..BITS.into()).contains(shift));
    Some(wrapped(match operation {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Shl => a << shift?,
        AShr => a >> shift?,
        LShr => unsigned(a) >> shift?,
        SDiv => a.checked_div(b)?,
        UDiv => unsigned(a).checked_div(unsigned(b))?,
        SRem => a.checked_rem(b)?,
        URem => unsigned(a).checked_rem(unsigned(b))?,
        And => a & b,
        Or => a | b,
        SMin => a.min(b),
        SMax => a.max(b),
        UMin => unsigned(a).min(unsigned(b)),
        UMax => unsigned(a).max(unsigned(b)),
    }))
}

fn holds(predicate: &str, a: i128, b: i128) -> bool {
    let (a, b) = if predicate.starts_with('u') { (unsigned(a), unsigned(b)) } else { (a, b) };
    match predicate.trim_start_matches(['u', 's']) {
        "eq" => a == b,
        "ne" => a != b,
        "lt" => a < b,
        "le" => a <= b,
        "gt" => a > b,
        _ => a >= b,
    }
}

#[test]
fn an_operations_interval_holds_every_result() {
    proptest!(seeded(20_000), |(operation in select(&OPERATIONS), a in interval(), b in interval())| {
        let found = a.apply(operation, b, BITS);
        prop_assert!(Interval::full(BITS).contains(found));
        for (a, b) in pairs(a, b) {
            let result = compute(operation, a, b).map_or(Interval::full(BITS), Interval::constant);
            prop_assert!(found.contains(result), "{a}, {b}: {result:?} is not in {found:?}");
        }
    });
}

#[test]
fn the_widest_intervals_do_not_overflow() {
    let (full, shift) = (Interval::full(64), Interval::below(64));
    for (operation, other) in OPERATIONS.into_iter().flat_map(|it| [(it, full), (it, shift)]) {
        let found = full.apply(operation, other, 64);
        assert!(!found.is_empty() && full.contains(found), "{operation:?}: {found:?}");
    }
}

#[test]
fn narrowing_keeps_every_value_that_passes_a_test() {
    proptest!(seeded(20_000), |(test in select(&PREDICATES), a in interval(), b in interval())| {
        let kept = a.narrowed(test.1, b);
        for (a, _) in pairs(a, b).filter(|&(a, b)| holds(test.0, a, b)) {
            prop_assert!(members(kept).contains(&a), "{a} is not in {kept:?}");
        }
    });
}

/// `i = start; do next = i <operation> step; while (tested <predicate> limit)`, then `i = next`.
#[derive(Clone, Debug)]
struct Loop {
    start: Interval,
    limit: Interval,
    operation: (&'static str, Operation),
    step: i128,
    tested: &'static str,
    predicate: &'static str,
}

fn any_loop() -> impl Strategy<Value = Loop> {
    let (add, shift) = (Operation::Add, Operation::LShr);
    let update = prop_oneof![
        6 => (select(vec![("add", add), ("add nsw", add)]), -4..=4_i128),
        1 => (select(vec![("lshr", shift), ("ashr", Operation::AShr)]), 0..3_i128),
    ];
    let tested = select(&["i", "next", "odd"][..]);
    (interval(), interval(), update, tested, select(&PREDICATES)).prop_map(
        |(start, limit, (operation, step), tested, (predicate, _))| Loop {
            start,
            limit,
            operation,
            step,
            tested,
            predicate,
        },
    )
}

impl Loop {
    /// The counter's range, and the bound on the iterations.
    fn analyse(&self) -> (Interval, Option<u64>) {
        let Self { operation: (operation, _), step, tested, predicate, .. } = self;
        let module = Module::from_text(&format!(
            "define void @f(i{BITS} %start, i{BITS} %limit) {{
            entry:
              br label %head
            head:
              %i = phi i{BITS} [%start, %entry], [%next, %head]
              %next = {operation} i{BITS} %i, {step}
              %odd = or i{BITS} %i, 1
              %test = icmp {predicate} i{BITS} %{tested}, %limit
              br i1 %test, label %head, label %done
            done:
              ret void
            }}"
        ))
        .unwrap();
        let function = module.function("f").unwrap();
        let graph = Graph::new(function).unwrap();
        let loop_id = graph.loops().start;
        let inputs = |value: Value| {
            let mut params = function.params().zip([self.start, self.limit]);
            params.find(|&(param, _)| param == value).map(|(_, range)| range)
        };
        let ranges = |trust| Ranges::new(trust).with_inputs(&inputs);
        let counter = graph.header(loop_id).phis().next().unwrap();
        let range = ranges(Trust::ControlFlow(&[])).of(counter).unwrap();
        (range, max_trip_count(&graph, loop_id, &ranges(Trust::Operations)))
    }

    /// The counter in each iteration, on a machine that wraps. A loop that never ends is cut short.
    fn run(&self, start: i128, limit: i128) -> Vec<i128> {
        let iterate = |&i: &i128| {
            let next = compute(self.operation.1, i, self.step).unwrap();
            let tested = match self.tested {
                "i" => i,
                "next" => next,
                _ => i | 1,
            };
            holds(self.predicate, tested, limit).then_some(next)
        };
        std::iter::successors(Some(start), iterate).take(2 << BITS).collect()
    }
}

#[test]
fn no_loop_passes_its_trip_count_or_leaves_its_counters_range() {
    let _context = Context::enter();
    let (bounded, narrowed) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    proptest!(seeded(20_000), |(example in any_loop())| {
        let (range, bound) = example.analyse();
        bounded.set(bounded.get() + u32::from(bound.is_some()));
        narrowed.set(narrowed.get() + u32::from(range != Interval::full(BITS)));
        for (start, limit) in pairs(example.start, example.limit) {
            let values = example.run(start, limit);
            prop_assert!(bound.is_none_or(|bound| values.len() as u64 <= bound), "{bound:?}, {values:?}");
            // The range relies on `nsw`, so it holds up to the first overflow.
            let overflows = |&i: &i128| example.operation.0 == "add nsw" && wrapped(i + example.step) != i + example.step;
            let defined = values.iter().position(overflows).map_or(values.len(), |last| last + 1);
            prop_assert!(values[..defined].iter().all(|i| members(range).contains(i)), "{range:?}, {values:?}");
        }
    });
    assert!(bounded.get() > 2000 && narrowed.get() > 2000, "{bounded:?}, {narrowed:?}");
}
