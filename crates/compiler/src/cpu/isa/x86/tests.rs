//! What the back end decides for small kernels. That the code computes the right values is tested
//! through the API, in `ferrule-ult`.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::{Body, Code, Target, Variant};
use ferrule_binary::isa::Isa;
use ferrule_binary::isa::x86::Level as X86Level;
use ferrule_binary::protocol::Listing;

const LEVELS: [X86Level; 4] = [X86Level::Sse2, X86Level::Sse4, X86Level::Avx2, X86Level::Avx512];

fn target(level: X86Level) -> Target {
    Target::Cpu(Isa::X86(level))
}

fn variant(local_size: [u32; 3]) -> Variant {
    let sizes =
        (offset_of!(LaunchHeader, local_size) as u32..).step_by(4).zip([local_size; 2].concat());
    Variant { narrow: true, known_words: sizes.collect(), ..Variant::default() }
}

fn listing(body: &str, level: X86Level, local_size: [u32; 3], listing: Listing) -> String {
    let source = format!(
        "kernel void k(global float* a, global int* b, local float* s, int n) {{ {body} }}"
    );
    let program = crate::front::build_source(&source, "").unwrap();
    crate::explain(&program, 0, &target(level), &variant(local_size), listing, &Default::default())
        .unwrap()
}

fn report(body: &str, local_size: [u32; 3]) -> String {
    listing(body, X86Level::Avx512, local_size, Listing::Report)
}

fn generate(source: &str, variant: &Variant) -> Code {
    crate::generate(
        &crate::front::build_source(source, "").unwrap(),
        0,
        &target(X86Level::Avx2),
        variant,
    )
    .unwrap()
}

#[test]
fn given_values_that_spill_then_the_stack_frame_is_reported() {
    let loads: String = (0..100).map(|n| format!("int16 x{n} = a[{n}];")).collect();
    let stores: String = (0..100).rev().map(|n| format!("a[{n}] = x{};", 99 - n)).collect();
    let source = format!("kernel void k(volatile global int16* a) {{ {loads} {stores} }}");
    for quick in [false, true] {
        let code = generate(&source, &Variant { quick, ..variant([1; 3]) });
        assert!(matches!(code.body, Body::Cpu(code) if code.frame_bytes >= 90 * 64));
    }
}

#[test]
fn given_each_level_then_its_widest_registers_are_used() {
    for (level, register) in LEVELS.into_iter().zip(["%xmm", "%xmm", "%ymm", "%zmm"]) {
        let assembly = listing("a[get_global_id(0)] *= 3;", level, [64, 1, 1], Listing::Assembly);
        assert!(
            assembly.lines().any(|line| line.contains("mulps") && line.contains(register)),
            "{assembly}"
        );
    }
}

#[test]
fn given_an_int_or_uint_index_then_the_access_is_contiguous() {
    for ty in ["int", "uint", "size_t"] {
        let body = format!("{ty} i = get_global_id(0); if (i > 0) a[i * 1 + n] = b[i - 1];");
        let ir = listing(&body, X86Level::Avx512, [64, 1, 1], Listing::Ir);
        assert!(
            ir.contains("llvm.masked.load") && !ir.contains("gather") && !ir.contains("scatter"),
            "{ir}"
        );
    }
}

#[test]
fn given_a_uniform_branch_in_a_uniform_loop_then_nothing_diverges() {
    let report = report(
        "float x = 0; for (int i = 0; i < n; i++) if (b[i]) x += a[i + get_global_id(0)]; s[get_local_id(0)] = x;",
        [64, 1, 1],
    );
    assert!(report.contains("64 work-items a step") && report.contains(" 0 divergent"), "{report}");
}

#[test]
fn given_short_rows_and_a_dependent_chain_then_a_step_takes_several_rows() {
    let body = "int i = get_global_id(1) * n + get_global_id(0); float x = a[i]; while (x < 9) x = x * x + 1; a[i] = x;";
    assert!(report(body, [16, 16, 1]).contains("16 lanes x 1 vectors x 2 rows"));
}

#[test]
fn given_a_chain_of_vector_sums_then_constants_are_added_while_it_waits() {
    let body = "int16 x = vload16(0, b), y = vload16(1, b), late = x;
        for (int i = 0; i < 4; i++) late = rotate(late, (int16)7) * late;
        vstore16(late + y + 12345, 0, b);";
    let code = listing(body, X86Level::Avx512, [1, 1, 1], Listing::Assembly);
    let last_sum = code.lines().rfind(|line| line.contains("vpaddd")).unwrap();
    assert!(!last_sum.contains("(%rip)"), "{code}");
}

#[test]
fn given_private_arrays_that_overfill_the_registers_then_a_step_keeps_several_vectors() {
    let body = "float p[32], q[32], x = 0; int i = get_global_id(0);
        for (int d = 0; d < 32; d++) p[d] = a[d * n + i], q[d] = 0;
        for (int j = 0; j < n; j++) {
            for (int d = 0; d < 32; d++) x += p[d] * a[j * 32 + d];
            for (int d = 0; d < 32; d++) q[d] = q[d] * x + b[j * 32 + d];
        }
        for (int d = 0; d < 32; d++) a[d * n + i] = q[d];";
    let report = report(body, [64, 1, 1]);
    assert!(report.contains("x 4 vectors"), "{report}");
}

#[test]
fn given_a_tree_reduction_then_only_work_items_with_work_run() {
    let body = "int l = get_local_id(0); for (int r = n; r > 0; r /= 2) { if (l < r) s[l] += s[l + r]; barrier(CLK_LOCAL_MEM_FENCE); }";
    let report = report(body, [256, 1, 1]);
    assert!(
        report.contains("stops at the last work-item with work")
            && report.contains("once for the group"),
        "{report}"
    );
}

#[test]
fn given_a_spin_lock_then_work_items_run_one_at_a_time() {
    let report =
        report("while (atomic_cmpxchg(b, 0, 1)) {} a[0]++; atomic_xchg(b, 0);", [64, 1, 1]);
    assert!(report.contains("not vectorised: work-items may wait"), "{report}");
}

#[test]
fn given_loops_with_atomics_then_only_those_that_may_wait_take_turns() {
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
fn given_a_wait_on_global_memory_then_groups_run_side_by_side() {
    let groups_wait = |space: &str| {
        let source = format!("kernel void k(volatile {space} int* flag) {{ while (!*flag); }}");
        let Body::Cpu(code) = generate(&source, &variant([1; 3])).body else { panic!("not x86") };
        code.groups_wait
    };
    assert!(groups_wait("global") && !groups_wait("local"));
}

#[test]
fn given_a_sum_in_a_loop_then_its_nan_is_settled_once_after_it() {
    let body = "float x[4], y = a[get_global_id(0)];
        for (int i = 0; i < 4; i++) x[i] = a[i];
        for (int j = 0; j < n; j++) for (int i = 0; i < 4; i++) x[i] += y * a[j + i];
        for (int i = 0; i < 4; i++) s[i * 64 + get_local_id(0)] = x[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_global_id(0)] = s[b[0]];";
    let code = listing(body, X86Level::Avx2, [8, 1, 1], Listing::Assembly);
    let in_loop = |block: &&str| block.contains("vfmadd");
    let mut blocks = code.split("\tj").filter(in_loop).peekable();
    assert!(blocks.peek().is_some() && code.contains("ordps"), "{code}");
    assert!(blocks.all(|block| !block.contains("ordps")), "{code}");
}

#[test]
fn given_a_search_for_a_zero_then_no_library_function_is_called() {
    let source = "kernel void k(global char* text, global long* length) {
        global char* end = text + get_global_id(0); while (*end) end++; *length = end - text; }";
    let Body::Cpu(code) = generate(source, &variant([1; 3])).body else { panic!("not x86") };
    assert_eq!(code.imports, []);
}

fn code_size(body: &str) -> usize {
    let source = format!(
        "kernel void k(global uint* io, volatile local uint* s) {{ uint l = get_local_id(0), v = io[l]; {body} io[l] = v; }}"
    );
    let Body::Cpu(code) = generate(&source, &variant([64, 1, 1])).body else { panic!("not x86") };
    code.image.len() + code.alternative.map_or(0, |rival| rival.image.len())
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
fn given_records_with_a_field_of_zeros_then_their_stores_have_instructions() {
    let body = "typedef struct { struct { float x, y, z; } point; float w; } Record;
        Record r = {{11, -8, -2}, 0};
        uint i = get_global_id(1) * get_global_size(0) + get_global_id(0);
        if (i > 0) r.point.z = 0;
        ((global Record*)a)[i] = r;";
    let code = listing(body, X86Level::Avx512, [8, 8, 1], Listing::Assembly);
    assert!(code.contains("%zmm"), "{code}");
}

#[test]
fn given_a_guarded_read_that_is_added_under_its_mask_then_it_stays_masked() {
    let body = "size_t i = get_global_id(0); int t[2] = {0, 7}; t[0] = 0; int x = t[i % 2];
        if ((uint)i >= 1) x += (uint)b[(uint)i - 1];
        ((global int*)a)[i] = x;";
    let code = listing(body, X86Level::Avx512, [15, 1, 1], Listing::Assembly);
    let mut reads = code.lines().filter(|line| line.contains("\t-4(") && line.contains("%zmm"));
    assert!(reads.next().is_some_and(|read| read.contains("{%k")), "{code}");
}

#[test]
fn given_a_private_array_with_a_uniform_index_then_no_gather_is_needed() {
    let body = "float t[64]; for (int i = 0; i < n; i++) t[i] = a[i + get_global_id(0)]; a[get_global_id(0)] = t[b[0]];";
    assert!(report(body, [64, 1, 1]).contains(" 0 scattered"));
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
            panic!("not x86 code")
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
fn given_x_as_the_row_of_a_matrix_then_lanes_run_along_y() {
    let report = report("a[get_global_id(0) * n + get_global_id(1)] *= 3;", [16, 16, 1]);
    assert!(report.contains("along dimension 1") && report.contains(" 0 scattered"), "{report}");
}

#[test]
fn given_a_transpose_then_a_step_is_a_square_tile() {
    let body = "int x = get_global_id(0), y = get_global_id(1); b[x * 999 + y] = a[y * 999 + x];";
    assert!(report(body, [16, 16, 1]).contains("8 lanes x 1 vectors x 8 rows"));
}

#[test]
fn given_a_table_of_bytes_then_it_is_read_by_permutes() {
    let body = "int i = get_global_id(0); b[i] = ((global uchar*)a)[b[i] & 255];";
    assert!(listing(body, X86Level::Avx512, [64, 1, 1], Listing::Ir).contains("vpermi2var"));
}

#[test]
fn given_a_float_that_is_clamped_or_becomes_an_int_then_its_conversion_has_no_guard() {
    let compares = |value: &str| {
        let body = format!("int i = get_global_id(0); b[i] = {value};");
        listing(&body, X86Level::Avx512, [64, 1, 1], Listing::Ir).matches("fcmp").count()
    };
    let clamped = "clamp(a[i], 1.0f, 255.0f)";
    assert!(compares("(uint)a[i]") > 0);
    assert_eq!(compares(&format!("(uint){clamped}")), compares(&format!("(int){clamped}")));
    assert_eq!(compares("a[i]") + compares("(uchar)(a[i] * 255)"), 0);
}

#[test]
fn given_a_sorting_network_then_its_array_leaves_memory() {
    let body = "float v[25]; int g = get_global_id(0); for (int i = 0; i < 25; i++) v[i] = a[g + i * n];
        for (int i = 0; i < 13; i++) for (int j = i + 1; j < 25; j++) if (v[j] < v[i]) { float t = v[i]; v[i] = v[j]; v[j] = t; }
        b[g] = v[12];";
    assert!(report(body, [64, 1, 1]).contains("private memory: 0 bytes"));
}

#[test]
fn given_rows_of_lengths_that_data_decides_then_the_kernel_is_built_both_ways() {
    let has_rival = |body: &str| report(body, [64, 1, 1]).contains("a close call");
    assert!(has_rival(
        "int g = get_global_id(0); for (int i = b[g]; i < b[g + 1]; i++) s[g] += a[b[i]];"
    ));
    assert!(!has_rival("a[get_global_id(0)] *= 3;"));
}

#[test]
fn given_a_mirrored_index_then_it_is_taken_for_contiguous() {
    let body = "int x = get_global_id(0) + 3; b[x] = a[x < n ? x : 2 * n - 2 - x];";
    assert!(report(body, [64, 1, 1]).contains(" 0 scattered"));
}
