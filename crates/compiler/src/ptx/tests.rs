use ferrule_binary::code::Variant;
use ferrule_binary::code::nvidia::NvidiaCode;
use ferrule_binary::protocol::Listing;

use crate::front;
use crate::llvm::Context;

fn ptx_of(source: &str, options: &str, variant: &Variant) -> String {
    let _context = Context::enter();
    let program = front::build_source(source, options).unwrap();
    super::explain(&program, 0, 90, variant, Listing::Assembly).unwrap()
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
    assert_eq!(super::spaces::convert_text(before), after);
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
    assert!(text.contains("ld.global.nc") && text.contains("\tst.b32"), "{text}");
    assert!(!text.contains(".const") && !text.contains("cvta.param"), "{text}");
}

#[test]
fn barriers_allow_a_warp_to_arrive_in_parts() {
    let text = ptx(
        "kernel void k(global int* g) { g[0] = 1; barrier(CLK_GLOBAL_MEM_FENCE); g[1] = g[2]; }",
    );
    assert!(text.contains("barrier.sync") && !text.contains("bar.sync"), "{text}");
}

#[test]
fn a_warp_is_gathered_only_where_no_lane_could_keep_it_waiting() {
    let gathers = |body: &str| {
        let head = "kernel void k(global int* g) { int l = get_local_id(0), x = g[l];";
        ptx(&format!("{head} {body} g[l] = x; }}")).contains("bar.warp.sync")
    };
    assert!(gathers("while (atomic_xchg(g, 1)) {} x = sub_group_shuffle(x, 3);"));
    assert!(gathers("if (x < 0) return; x = sub_group_shuffle(x, 3);"));
    assert!(gathers("while (g[1]--) x = sub_group_reduce_add(x);"));
    assert!(!gathers("while (x > l) x = sub_group_non_uniform_reduce_min(g[x]);"));
    assert!(!gathers("if (l < 9) x = sub_group_shuffle(x, 3); barrier(CLK_GLOBAL_MEM_FENCE);"));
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
    assert_eq!(ptx(copy).matches(".nc").count(), 0);
    assert_eq!(ptx_with(copy, &disjoint).matches(".nc").count(), 1);
    assert_eq!(ptx_with(either, &disjoint).matches(".nc").count(), 0);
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
    let guarded =
        super::narrow_stores::guard("\tst.v2.b8 \t[%rd1], {%r2, 7};\n\tst.b32 \t[%rd1], %r2;");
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
        ptx(&format!("{head}\n{pragma}\n{walk} }}")).matches("ld.global").count()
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
    super::cubin::read_attributes(&records, &mut code).unwrap();
    assert_eq!((code.registers, code.barriers, code.stack_bytes), (30, 1, 256));
    assert!(super::cubin::read_attributes(&records[..10], &mut code).is_err());
}
