use super::*;
use crate::language::*;
use crate::setup::*;

const ITEMS: usize = 4;

/// Runs `body(out, id)` in one group, with one zeroed int for each work-item.
fn run(body: impl FnOnce(&mut Program, Expr, Expr) -> Block) -> Result<Vec<u64>> {
    let mut program = Program::default();
    let out = program.declare(Type::from(Scalar::Int).pointer(Space::Global), Space::Private, None);
    let body = body(&mut program, out, Expr::query(Query::GlobalId, 0).cast(Scalar::Int));
    program.functions.push(Function { result: Type::Void, parameters: vec![0], body });
    let data = Data { bytes: vec![0; 4 * ITEMS], pointers: Vec::new() };
    let allocation =
        Allocation { storage: Storage::Buffer, data, lead: 0, align: 4, is_flush_with_end: true };
    let sizes = [ITEMS, 1, 1];
    let range = NdRange {
        dimensions: 1,
        offset: [0; 3],
        global: sizes,
        local: sizes,
        leaves_local_open: false,
    };
    let launch = Launch { range, arguments: vec![Argument::Pointer(Address::of(0))] };
    let setup = Setup { allocations: vec![allocation], launches: vec![launch] };
    let expected = interpret(&Case { program, setup, elements: vec![Scalar::Int.into()] }, 2)?;
    Ok(expected[0][0].bytes.chunks(4).map(|bytes| Scalar::Int.read(bytes)).collect())
}

fn barrier(team: Team, fences_global: bool) -> Stmt {
    let barrier = Collective::Barrier { fences_local: true, fences_global };
    Stmt::Evaluate(Expr::new(Op::Collective(team, barrier), Type::Void, []))
}

fn atomic(op: Atomic, pointer: &Expr) -> Stmt {
    Stmt::Evaluate(Expr::new(
        Op::Atomic { op, is_c11: false },
        Scalar::Int,
        [pointer.clone(), Expr::int(3)],
    ))
}

/// Each work-item stores its id, and then takes that of the one whose id differs in `bit`.
fn exchange(between: Stmt, bit: u64) -> Result<Vec<u64>> {
    run(|program, out, id| {
        let taken = program.declare(Scalar::Int.into(), Space::Private, None);
        vec![
            Stmt::Assign(out.clone().at(id.clone()), id.clone()),
            between.clone(),
            Stmt::Assign(taken.clone(), out.clone().at(id.clone().by(Math::Xor, bit))),
            between,
            Stmt::Assign(out.at(id), taken),
        ]
    })
}

#[test]
fn only_a_barrier_with_the_right_fence_orders_work_items() {
    assert_eq!(exchange(barrier(Team::WorkGroup, true), 2), Ok(vec![2, 3, 0, 1]));
    assert_eq!(exchange(barrier(Team::WorkGroup, false), 2), Err(Illegal::Race));
    assert_eq!(exchange(barrier(Team::SubGroup, true), 1), Ok(vec![1, 0, 3, 2]));
    assert_eq!(exchange(barrier(Team::SubGroup, true), 2), Err(Illegal::Race));
}

#[test]
fn only_atomics_of_one_kind_commute() {
    let pair = |second| run(|_, out, _| vec![atomic(Atomic::Add, &out), atomic(second, &out)]);
    assert_eq!(pair(Atomic::Add), Ok(vec![24, 0, 0, 0]));
    assert_eq!(pair(Atomic::Max), Err(Illegal::Unspecified));
}

#[test]
fn a_sub_group_scan_starts_anew_in_each_sub_group() {
    let scan = Op::Collective(Team::SubGroup, Collective::ScanInclusive(Math::Add));
    let sums = run(|_, out, id| {
        vec![Stmt::Assign(out.at(id.clone()), Expr::new(scan, Scalar::Int, [id]))]
    });
    assert_eq!(sums, Ok(vec![0, 1, 2, 5]));
}

#[test]
fn undefined_behaviour_is_rejected() {
    let store = |value: fn(&mut Program, Expr, Expr) -> Expr| {
        run(|program, out, id| {
            vec![Stmt::Assign(out.clone().at(id.clone()), value(program, out, id))]
        })
    };
    assert_eq!(store(|_, out, id| out.at(id.by(Math::Subtract, 1))), Err(Illegal::OutOfBounds));
    assert_eq!(store(|_, _, id| id.by(Math::Multiply, 1 << 30)), Err(Illegal::Overflow));
    assert_eq!(
        store(|program, _, id| program.declare(id.ty, Space::Private, None)),
        Err(Illegal::Uninitialised)
    );
    let nan_bits = |_: &mut Program, _, _| {
        let zero = Expr::literal(Scalar::Float, 0);
        Expr::new(Op::Reinterpret, Scalar::Int, [zero.by(Math::Divide, 0)])
    };
    assert_eq!(store(nan_bits), Err(Illegal::Unspecified));
    assert_eq!(
        run(|_, _, id| vec![Stmt::If(id, vec![barrier(Team::WorkGroup, true)], Vec::new())]),
        Err(Illegal::Divergence)
    );
    assert_eq!(run(|_, _, _| vec![Stmt::Label(1), Stmt::Goto(1)]), Err(Illegal::TooLong));
    assert_eq!(run(|_, _, _| vec![Stmt::Goto(1)]), Err(Illegal::Malformed));
}

#[test]
fn halves_round_once() {
    let just_over_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-50);
    assert_eq!(Scalar::Half.encode_float(just_over_a_tie), 0x3c01);
    assert_eq!(Scalar::Half.encode_float(65520.0), 0x7c00);
}
