//! The instructions and steps that small kernels get at each level.

use ferrule_binary::isa::Isa;
use ferrule_binary::isa::x86::Level as X86Level;
use ferrule_binary::protocol::Listing;

const LEVELS: [X86Level; 4] = [X86Level::Sse2, X86Level::Sse4, X86Level::Avx2, X86Level::Avx512];

fn listing(body: &str, level: X86Level, local_size: [u32; 3], listing: Listing) -> String {
    crate::cpu::tests::listing(body, Isa::X86(level), local_size, listing)
}

fn report(body: &str, local_size: [u32; 3]) -> String {
    listing(body, X86Level::Avx512, local_size, Listing::Report)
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
fn given_the_additions_to_avx512_then_bits_are_counted_by_one_instruction() {
    let body = "a[get_global_id(0)] = popcount(as_uint(b[get_global_id(0)]));";
    let counts = |level| listing(body, level, [64, 1, 1], Listing::Assembly).contains("vpopcntd");
    assert_eq!([X86Level::Avx512, X86Level::Avx512Vbmi].map(counts), [false, true]);
}
