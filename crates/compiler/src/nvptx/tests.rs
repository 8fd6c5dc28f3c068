use ferrule_binary::code::Variant;
use ferrule_binary::code::nvidia::NvidiaCode;
use ferrule_binary::protocol::Listing;

use crate::front;
use crate::llvm::Context;

fn ptx_of(source: &str, options: &str, variant: &Variant) -> String {
    let _context = Context::enter();
    let program = front::build_source(source, options).unwrap();
    super::explain(&program, 0, 90, variant, Listing::Assembly, &Default::default()).unwrap()
}

fn ptx_with(source: &str, variant: &Variant) -> String {
    ptx_of(source, "-cl-std=CL3.0", variant)
}

fn ptx(source: &str) -> String {
    ptx_with(source, &Variant::default())
}

#[test]
fn address_spaces_change_outside_strings_only() {
    let before = "@s = addrspace(2) constant [14 x i8] c\" addrspace(4)\\22\"\n\
        %g = addrspacecast ptr %p to ptr addrspace(4)\n\
        %l = addrspacecast ptr addrspace(4) addrspacecast (ptr @\" to \" to ptr addrspace(4)) to ptr addrspace(3)";
    let after = "@s = addrspace(1) constant [14 x i8] c\" addrspace(4)\\22\"\n\
        %g = bitcast ptr %p to ptr\n\
        %l = addrspacecast ptr bitcast (ptr @\" to \" to ptr) to ptr addrspace(3)";
    assert_eq!(super::legalise::spaces::convert_text(before), after);
}

#[test]
fn generic_and_constant_pointers_reach_the_right_memory() {
    let text = ptx("constant int table[] = {1, 5, 7};
        kernel void k(global int* g, local int* l, int n) {
            int own[8] = {n};
            int* any = n > 2 ? (int*)g : n > 1 ? (int*)l : own;
            any[n] = table[g[0]];
            g[1] = own[g[2]];
        }");
    assert!(text.contains("ld.global.nc.b32") && text.contains("\tst.b32"), "{text}");
    assert!(!text.contains(".const") && !text.contains("cvta.param"), "{text}");
}

#[test]
fn vectors_of_three_in_constants_keep_their_padding() {
    let text = ptx("typedef struct { uchar3 first; uchar rest[2]; } Pair;
        constant uchar3 rows[] = {(uchar3)(1, 2, 3), (uchar3)(4, 5, 6)};
        constant Pair pairs[] = {{(uchar3)(7), {8, 9}}, {(uchar3)(1), {2, 3}}};
        kernel void k(global uchar3* g, int n) { *g = rows[n] + pairs[n].rest[1]; }");
    assert!(
        text.contains("{1, 2, 3, 0, 4, 5, 6") && text.contains("{7, 7, 7, 0, 8, 9, 0, 0, 1,"),
        "{text}"
    );
}

#[test]
fn barriers_allow_a_warp_to_arrive_in_parts() {
    let text = ptx(
        "kernel void k(global int* g) { g[0] = 1; barrier(CLK_GLOBAL_MEM_FENCE); g[1] = g[2]; }",
    );
    assert!(text.contains("barrier.sync") && !text.contains("bar.sync"), "{text}");
}

/// What the PTX says of each of its loops.
fn loops_of(body: &str) -> Vec<String> {
    let head = "kernel void k(volatile global int* g, int n) { int l = get_local_id(0);";
    let text = ptx(&format!("{head}\n#pragma unroll 1\n{body} }}"));
    // The driver's own loops, which save a suspended block, have this bound.
    let marks =
        text.split(super::assemble::cycles::MARK).skip(1).filter_map(|rest| rest.lines().next());
    let own: Vec<_> =
        marks.filter(|&mark| mark != "at most 65537 passes").map(String::from).collect();
    assert_eq!(text.contains("%globaltimer"), own.contains(&"polled".into()), "{text}");
    own
}

#[test]
fn only_loops_that_are_proved_short_go_without_a_poll() {
    let bounded = [
        ("for (int i = 0; i < 100; i++) *g = i;", 100),
        ("for (int i = l; i < 2000; i += 128) *g = i;", 16),
        ("for (int i = 90; i > 0; i -= 3) *g = i;", 30),
        ("for (int i = 0; i < (n & 63) && *g; i++) {}", 63),
        ("for (uint i = n; i > 0; i >>= 1) *g = i;", 32),
    ];
    for (body, passes) in bounded {
        let found = loops_of(body);
        let bound = found[0].split(' ').nth(2).and_then(|it| it.parse::<u32>().ok());
        assert!(bound.is_some_and(|it| (passes..passes + 2).contains(&it)), "{body}: {found:?}");
    }
    let polled = [
        "while (*g) {}",
        "for (int i = 0; i < n; i++) *g = i;",
        "for (int i = n; i < 100; i++) *g = i;",
        "for (int i = 0; i < 1000000; i++) *g = i;",
        "for (int i = 0; i < 100; i++) atomic_inc(g);",
        "for (uint i = 0; i != 7; i += 2) *g = i;",
        "for (uint i = l; i != 100; i++) *g = i;",
        "for (uchar i = 0; i < 255; i += 2) *g = i;",
        "for (int i = 0; i < 100; i += *g) {}",
        "for (int i = 0; i < 100; i++) if (*g) i = 0;",
        "for (int i = n; i != 0; i >>= 1) *g = i;",
    ];
    for body in polled {
        assert_eq!(loops_of(body), ["polled"], "{body}");
    }
    let nest =
        "for (int i = 0; i < 500; i++)\n#pragma unroll 1\nfor (int j = 0; j < 500; j++) *g = j;";
    assert_eq!(loops_of(nest), ["polled", "at most 500 passes"]);
}

#[test]
fn the_loops_that_the_code_generator_would_add_are_seen_too() {
    let copy = "for (;;) { __builtin_memcpy((global char*)g, (global char*)g + 99, n); break; }";
    let swap = "for (;;) { atomic_fetch_min((global atomic_float*)g, 1.0f); break; }";
    for body in [copy, swap] {
        assert!(loops_of(body).contains(&"polled".into()), "{body}");
    }
}

#[test]
fn long_values_and_the_parameter_are_copied_without_unseen_loops() {
    let copy = ptx("kernel void k(global long16* g, int n) { *g = g[n]; }");
    assert!(!copy.contains("ld.global.b8") && !copy.contains("polled"), "{copy}");
    let text = ptx("int width(read_only image2d_t image) { return get_image_width(image); }
        kernel void k(global int* g, read_only image2d_t a, read_only image2d_t b) {
            if (*g) g[1] = width(a); else g[1] = width(b);
        }");
    assert!(!text.contains("cvta.param"), "{text}");
}

#[test]
fn ptx_with_a_cycle_that_has_no_mark_is_refused() {
    let text =
        |mark| format!("$L__a:\n@%p1 bra $L__b;\n{mark}polled\n$L__b:\n@%p2 bra $L__a;\nret;");
    let (mark, check) = (super::assemble::cycles::MARK, super::assemble::cycles::check);
    assert!(check(&text(mark)).is_err());
    assert!(check(&text(mark).replace("@%p1 bra $L__b;", "")).is_ok());
    let table = |target| {
        format!("$L__a:\n$L_t: .branchtargets\n$L__b,\n{target};\nbrx.idx %r1, $L_t;\n$L__b:\nret;")
    };
    assert!(check(&table("$L__a")).is_err() && check(&table("$L__b")).is_ok());
    assert!(check(&text("// ").replace("@%p1 bra $L__b;", "")).is_err());
}

#[test]
fn each_cycle_of_the_benchmarks_kernels_has_a_poll_or_a_proven_bound() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../bench/kernels");
    let (_context, mut kernels) = (Context::enter(), 0);
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let mut source = std::fs::read_to_string(&file).unwrap();
        if file.ends_with("library.cl") {
            source.insert_str(0, "#define T float\n#define NAME(name) name\n#define NONCE 1\n");
        }
        let program = front::build_source(&source, "-cl-std=CL3.0");
        let program = program.unwrap_or_else(|error| panic!("{file:?}: {error:?}"));
        for index in 0..program.kernels.len() {
            let variant = Variant { narrow: true, ..Variant::default() };
            let text = super::explain(
                &program,
                index,
                90,
                &variant,
                Listing::Assembly,
                &Default::default(),
            )
            .unwrap();
            super::assemble::cycles::check(&text).unwrap();
            kernels += 1;
        }
    }
    assert!(kernels > 40);
}

#[test]
fn inline_ptx_that_could_hold_the_gpu_is_refused() {
    let outcome = |text: &str, after: &str| {
        let _context = Context::enter();
        let source = format!(
            "kernel void k(volatile global uint* g) {{ asm volatile({text:?} : \"+r\"(*g)); {after} }}"
        );
        let program = front::build_source(&source, "").unwrap();
        super::explain(&program, 0, 90, &Variant::default(), Listing::Assembly, &Default::default())
            .map_err(|it| it.to_string())
    };
    let refused = [
        ("again: add.u32 %0, %0, 1;", "label"),
        ("{ .reg .pred p; setp.eq.u32 p, %0, 0; @p bra out; }", "`bra`"),
        ("mov.u32 %0, 1; /* ; */ bra.uni out;", "`bra.uni`"),
        ("bar.sync 1, 64;", "`bar.sync`"),
        ("mbarrier.try_wait.b64 p, [%0], 0;", "`mbarrier"),
        ("nanosleep.u32 %0;", "`nanosleep"),
        ("call (%0), other, ();", "`call`"),
        (".shared .b32 hidden;", "`.shared`"),
        ("@p shfl.sync.idx.b32 %0, %0, 0, 31, -1;", "`shfl"),
        ("redux.sync.add.u32 %0, %0, 15;", "all lanes"),
        ("mov.u32 %0, %%ctaid.x;", "get_group_id"),
    ];
    for (text, reason) in refused {
        assert!(outcome(text, "").is_err_and(|it| it.contains(reason)), "{text}");
    }
    for text in [".reg .b32 kept;", "addc.u32 %0, %0, 0;"] {
        assert!(outcome(text, "").is_ok() && outcome(text, "while (*g) {}").is_err(), "{text}");
    }
    let scoped = "{ .reg .b32 t; add.cc.u32 t, %0, 1; addc.u32 %0, t, 0; } // bra";
    outcome(scoped, "while (*g) {}").unwrap();
    let shuffle = outcome("shfl.sync.bfly.b32 %0, %0, 1, 0x1f, 0xffffffff;", "").unwrap();
    assert!(shuffle.contains("1, 0x1f, %r"), "{shuffle}");
}

#[test]
fn ordered_atomics_get_fences_of_their_scope() {
    let text = ptx("kernel void k(global atomic_int* g) { atomic_fetch_add(g, 1); }");
    let place = |instruction| text.find(instruction).unwrap_or_else(|| panic!("{text}"));
    assert!(place("fence.sc.gpu") < place("atom.") && place("atom.") < place("fence.acquire.gpu"));
    assert!(!ptx("kernel void k(global int* g) { atomic_inc(g); }").contains("fence"));
}

#[test]
fn the_options_decide_how_exactly_floats_are_divided() {
    let source = "kernel void k(global float2* g) { g[0] = g[1] / g[2] / 3; }";
    let relaxed = ptx_of(source, "-cl-fast-relaxed-math", &Variant::default());
    assert!(relaxed.contains("rcp.approx") && !relaxed.contains("div."), "{relaxed}");
    assert!(ptx(source).contains("div.full.f32") && !ptx(source).contains("div.rn"));
    let exact = ptx_of(source, "-cl-fp32-correctly-rounded-divide-sqrt", &Variant::default());
    assert!(exact.contains("div.rn.f32") && !exact.contains("rcp"), "{exact}");
}

#[test]
fn a_register_limit_applies_unless_the_group_needs_a_lower_one() {
    let text =
        |options| ptx_of("kernel void k(global int* g) { *g = 1; }", options, &Variant::default());
    assert!(text("-cl-nv-maxrregcount 40 -cl-nv-opt-level 2").contains(".maxnreg 40"));
    assert!(text("-cl-nv-maxrregcount=200").contains(".maxntid 1024"));
}

#[test]
fn a_remainder_that_indexes_an_array_is_computed_in_32_bits() {
    let text = ptx("kernel void k(local int* rows, int n) {
            for (int i = 0; i < n; i++) rows[i % 3 * 129 + get_local_id(0)] += i, barrier(1);
        }");
    assert!(!text.contains("mul.hi.u64"), "{text}");
}

#[test]
fn neighbours_move_together_only_in_buffers_that_are_known_to_be_aligned() {
    let source = "kernel void k(global int* g) { vstore4(vload4(get_global_id(0), g) + 1, 7, g); }";
    let aligned = ptx_with(source, &Variant { aligned: true, ..Variant::default() });
    assert!(aligned.contains("ld.global.v4") && aligned.contains("st.global.v4"), "{aligned}");
    assert!(!ptx(source).contains(".v4"));
}

#[test]
fn only_buffers_that_nothing_writes_are_read_through_the_read_only_cache() {
    let copy = "kernel void k(global int* a, global int* b, int n) { a[n] += b[n]; }";
    let either =
        "kernel void k(global int* a, global int* b, int n) { a[0] = 1; a[1] = (n ? a : b)[n]; }";
    let disjoint = Variant { disjoint: true, quick: true, ..Variant::default() };
    assert_eq!(ptx(copy).matches(".nc.b32").count(), 0);
    assert_eq!(ptx_with(copy, &disjoint).matches(".nc.b32").count(), 1);
    assert_eq!(ptx_with(either, &disjoint).matches(".nc.b32").count(), 0);
}

#[test]
fn a_write_that_is_not_understood_keeps_every_buffer_out_of_the_read_only_cache() {
    let cached_loads = |write: &str, disjoint| {
        let source = format!(
            "typedef struct {{ global int* p; }} Holder;
            kernel void k(global int* restrict a, constant int* c, global int* out, Holder h, ulong n) {{
                {write}; barrier(CLK_GLOBAL_MEM_FENCE); out[0] = a[1] + c[1]; }}"
        );
        let text = ptx_with(&source, &Variant { disjoint, quick: true, ..Variant::default() });
        text.matches("ld.global.nc.b32").count()
    };
    assert_eq!([cached_loads("out[1] = 1", true), cached_loads("out[1] = 1", false)], [2, 0]);
    let writes = [
        "*h.p = 1",
        "*(global int*)n = 1",
        "**(global int* global*)out = 1",
        r#"asm("st.u32 [%0], 1;" :: "l"(n))"#,
    ];
    for write in writes {
        assert_eq!(cached_loads(write, true), 0, "{write}");
    }
}

#[test]
fn groups_share_no_block_if_they_reach_local_memory_without_a_barrier() {
    let text = ptx("kernel void k(global int* g, int n) {
            local int own[64];
            int* any = n ? (int*)own : (int*)g;
            any[get_local_id(0)] = g[get_global_id(0)];
        }");
    assert_eq!(text.matches("ld.global.b32").count(), 1, "{text}");
}

#[test]
fn the_rest_of_an_unrolled_loop_needs_no_poll() {
    let text = ptx(
        "kernel void k(global int* g, int n) { int s = 0; for (int i = 0; i < n; i++) s += g[i]; *g = s; }",
    );
    assert_eq!(text.matches("loop: polled").count(), 1, "{text}");
    assert!(text.contains("loop: at most 7 ") || text.contains("loop: at most 3 "), "{text}");
}

#[test]
fn large_local_arrays_become_dynamic_shared_memory() {
    let text = ptx("kernel void k(global int* g, local int* extra) {
            local int big[30000];
            big[g[0]] = extra[g[1]];
            g[2] = big[g[3]];
        }");
    assert_eq!(text.matches(".shared .align").count(), 1, "{text}");
    assert!(text.contains(".extern .shared") && text.contains("120064"), "{text}");
}

#[test]
fn narrow_stores_never_take_a_float_register() {
    let text = ptx("kernel void k(global uchar* g, float x) { *g = as_uint(x + 1); }");
    assert!(text.contains("mov.b32 %bits0, %r") && text.contains("], %bits0; }"), "{text}");
    let guarded = super::assemble::narrow_stores::guard(
        "\tst.v2.b8 \t[%rd1], {%r2, 7};\n\tst.b32 \t[%rd1], %r2;",
    );
    assert!(guarded.ends_with("st.v2.b8 \t[%rd1], {%bits0, 7}; }\n\tst.b32 \t[%rd1], %r2;\n"));
}

#[test]
fn short_kernels_issue_the_loads_of_four_groups_before_any_store() {
    let text = ptx(
        "kernel void k(global int* g, int n) { if (get_global_id(0) < n) g[get_global_id(0)]++; }",
    );
    let most_loads = text.split("st.global").map(|part| part.matches("ld.global").count()).max();
    assert!(most_loads >= Some(4), "{text}");
}

#[test]
fn a_loop_that_strides_through_a_buffer_is_unrolled_unless_the_program_forbids_it() {
    let loads = |pragma: &str| {
        let head = "kernel void k(global int* g, local int* bins, int n) {";
        let walk = "for (int i = get_global_id(0); i < n; i += 96000) atomic_inc(bins + g[i]);";
        ptx(&format!("{head}\n{pragma}\n{walk} }}")).matches("ld.global.nc.b32").count()
    };
    assert_eq!([loads(""), loads("#pragma unroll 1")], [5, 1]);
}

#[test]
fn kernels_whose_work_items_may_skip_a_barrier_are_not_coarsened() {
    let text = ptx("kernel void k(global int* g, local int* l) {
            if (g[get_global_id(0)] < 0) return;
            l[get_local_id(0)] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            g[get_global_id(0)] = l[0];
        }");
    assert_eq!(text.matches("barrier.sync").count(), 1, "{text}");
}

#[test]
fn inline_ptx_passes_through() {
    let text = ptx(r#"kernel void k(global uint* g, global ulong* h, global float* f) {
            asm volatile("mov.u32 %0, %%smid;" : "=r"(g[0]));
            asm("mul.wide.u32 %0, %1, %1;" : "=l"(h[0]) : "r"(g[1]));
            asm("tanh.approx.f32 %0, %1;" : "=f"(f[0]) : "f"(f[1]));
        }"#);
    for expected in ["%smid;", "mul.wide.u32 %rd", "tanh.approx.f32 %r"] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn attributes_give_registers_stack_and_barriers() {
    let records = [
        [4, 0x2f, 8, 0, 9, 0, 0, 0, 30, 0, 0, 0].as_slice(),
        &[3, 0x1b, 0xff, 0],
        &[2, 0x4c, 1, 0],
        &[4, 0x12, 8, 0, 9, 0, 0, 0, 0, 1, 0, 0],
    ];
    let (records, mut code) = (records.concat(), NvidiaCode::default());
    super::assemble::cubin::read_attributes(&records, &ferrule_hw::HOPPER, &mut code).unwrap();
    assert_eq!((code.registers, code.barriers, code.stack_bytes), (30, 1, 256));
    assert!(
        super::assemble::cubin::read_attributes(&records[..10], &ferrule_hw::HOPPER, &mut code)
            .is_err()
    );
}
