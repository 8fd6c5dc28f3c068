//! What holds of the code for any instruction set: its size, its needs and what it assumes. Each pass
//! has a file test, and `ferrule-ult` tests the values that the code computes.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::{Body, Code, Target, Variant};
use ferrule_binary::isa::Isa;
use ferrule_binary::protocol::Listing;

fn variant(local_size: [u32; 3]) -> Variant {
    let sizes =
        (offset_of!(LaunchHeader, local_size) as u32..).step_by(4).zip([local_size; 2].concat());
    Variant { narrow: true, known_words: sizes.collect(), ..Variant::default() }
}

pub fn listing(body: &str, isa: Isa, local_size: [u32; 3], listing: Listing) -> String {
    let source = format!(
        "kernel void k(global float* a, global int* b, local float* s, int n) {{ {body} }}"
    );
    let (program, target) = (crate::front::build_source(&source, "").unwrap(), Target::Cpu(isa));
    crate::explain(&program, 0, &target, &variant(local_size), listing, &Default::default())
        .unwrap()
}

fn widest() -> Isa {
    "avx512".parse().unwrap()
}

fn report(body: &str, local_size: [u32; 3]) -> String {
    listing(body, widest(), local_size, Listing::Report)
}

fn generate(source: &str, variant: &Variant) -> Code {
    let program = crate::front::build_source(source, "").unwrap();
    crate::generate(&program, 0, &Target::Cpu(widest()), variant).unwrap()
}

#[test]
fn given_values_that_spill_then_the_stack_frame_is_reported() {
    let loads: String = (0..100).map(|n| format!("int16 x{n} = a[{n}];")).collect();
    let stores: String = (0..100).rev().map(|n| format!("a[{n}] = x{};", 99 - n)).collect();
    let source = format!("kernel void k(volatile global int16* a) {{ {loads} {stores} }}");
    let program = crate::front::build_source(&source, "").unwrap();
    for (isa, quick) in Isa::all().flat_map(|isa| [(isa, false), (isa, true)]) {
        let variant = Variant { quick, ..variant([1; 3]) };
        let code = crate::generate(&program, 0, &Target::Cpu(isa), &variant).unwrap();
        assert!(matches!(code.body, Body::Cpu(code) if code.frame_bytes >= 60 * 64), "{isa}");
    }
}

#[test]
fn given_a_spin_lock_then_work_items_run_one_at_a_time() {
    let report =
        report("while (atomic_cmpxchg(b, 0, 1)) {} a[0]++; atomic_xchg(b, 0);", [64, 1, 1]);
    assert!(report.contains("not vectorised: work-items may wait"), "{report}");
}

#[test]
fn given_loops_with_atomics_then_only_those_that_may_wait_become_coroutines() {
    let waits = |body: &str| report(body, [64, 1, 1]).contains("may wait");
    for body in [
        "while (atomic_inc(b)) atomic_dec(b);",
        "while (atomic_inc(b) < n) atomic_dec(b);",
        "for (int i = 0; i < n;) if (atomic_or(b + i, 0)) i++;",
        "while (!*(volatile global int*)b) {}",
        "while (!b[0]) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "int old; do old = *b & ~1; while (atomic_cmpxchg(b, old, old | 1) != old);",
        "do s[n] = atomic_add(b, 0); while (!s[0]);",
    ] {
        assert!(waits(body), "{body}");
    }
    for body in [
        "int old; do old = *b; while (atomic_cmpxchg(b, old, old * 3) != old);",
        "int old = *b, seen; do seen = old, old = atomic_cmpxchg(b, seen, seen * 3); while (old != seen);",
        "for (int task; (task = atomic_inc(b)) < n;) a[task] *= 3;",
        "for (int i = 0; i < n; i++) if (a[i] > 0) a[atomic_inc(b)] = i;",
    ] {
        assert!(!waits(body), "{body}");
    }
}

#[test]
fn given_a_search_for_a_zero_then_no_library_function_is_called() {
    let source = "kernel void k(global char* text, global long* length) {
        global char* end = text + get_global_id(0); while (*end) end++; *length = end - text; }";
    let Body::Cpu(code) = generate(source, &variant([1; 3])).body else { panic!("not CPU code") };
    assert_eq!(code.imports, []);
}

fn code_size(body: &str) -> usize {
    let source = format!(
        "kernel void k(global uint* io, volatile local uint* s) {{ uint l = get_local_id(0), v = io[l]; {body} io[l] = v; }}"
    );
    let Body::Cpu(code) = generate(&source, &variant([64, 1, 1])).body else {
        panic!("not CPU code")
    };
    code.image.len() + code.alternative.map_or(0, |other| other.image.len())
}

#[test]
fn given_barriers_that_work_items_may_skip_then_code_grows_with_their_number() {
    let size = |count: usize| {
        let step = |i| {
            format!(
                "if (s[{i}]) {{ s[l] = v; barrier(CLK_LOCAL_MEM_FENCE); v += s[l ^ 1]; }} v = v * 3 + io[v % 64];"
            )
        };
        code_size(&(0..count).map(step).collect::<String>())
    };
    assert!(size(80) < 10 * size(8));
}

#[test]
fn given_a_cleared_private_array_then_code_does_not_grow_with_its_size() {
    let size = |bytes| code_size(&format!("uchar t[{bytes}] = {{0}}; t[v % 99] = 1; v = t[l];"));
    assert!(size(992) < 2 * size(112));
}

#[test]
fn given_shuffles_of_bytes_then_each_takes_little_code() {
    let size = |call: &str| {
        let rounds = format!("p = {call} + q; q ^= p;").repeat(8);
        code_size(&format!(
            "uchar16 p = vload16(l, (global uchar*)io), q = p.sfedcba9876543210; {rounds} v = as_uint4(p ^ q).x;"
        ))
    };
    assert!(size("shuffle(p, q)") < 2 * size("rotate(p, (uchar16)3)"));
}

#[test]
fn given_ten_times_the_conditional_barriers_then_the_code_grows_about_tenfold() {
    let size = |count: u32| {
        let step = "if (b[n++]) { s[l] = v; barrier(CLK_LOCAL_MEM_FENCE); v += s[l ^ 1]; } else v = v * v + 1;";
        let steps = step.repeat(count as usize);
        let source = format!(
            "kernel void k(global float* a, global int* b, local float* s, int n) {{ int l = get_local_id(0); float v = a[l]; {steps} a[l] = v; }}"
        );
        let Body::Cpu(code) =
            generate(&source, &Variant { quick: true, ..Variant::default() }).body
        else {
            panic!("not CPU code")
        };
        code.image.len()
    };
    assert!(size(40) < 14 * size(4));
}

#[test]
fn given_known_arguments_then_only_those_that_steer_are_assumed() {
    let source = "kernel void k(global int* a, int n, int seed) { if (get_global_id(0) < n) a[get_global_id(0)] ^= seed; }";
    let [n, seed] = [8, 12].map(|offset| size_of::<LaunchHeader>() as u32 + offset);
    let assumes =
        generate(source, &Variant { known_words: vec![(n, 100), (seed, 7)], ..Variant::default() })
            .assumes;
    assert_eq!(assumes.known_words, [(n, 100)]);
}

#[test]
fn given_a_mirrored_index_then_it_is_taken_for_contiguous() {
    let body = "int x = get_global_id(0) + 3; b[x] = a[x < n ? x : 2 * n - 2 - x];";
    assert!(report(body, [64, 1, 1]).contains(" 0 scattered"));
}
