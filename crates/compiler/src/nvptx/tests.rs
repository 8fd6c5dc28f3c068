//! Tables of cases, and parts that take no kernel. Each pass also has a file in `filetests/nvptx`.

use ferrule_binary::code::Variant;
use ferrule_binary::code::nvidia::NvidiaCode;
use ferrule_binary::protocol::Listing;

use super::Gpu;
use crate::front;
use crate::llvm::Context;

fn hopper() -> Gpu {
    Gpu::direct(90).unwrap()
}

fn ptx(source: &str) -> String {
    let _context = Context::enter();
    let program = front::build_source(source, "-cl-std=CL3.0").unwrap();
    super::explain(
        &program,
        0,
        hopper(),
        &Variant::default(),
        Listing::Assembly,
        &Default::default(),
    )
    .unwrap()
}

#[test]
fn address_spaces_change_outside_strings_only() {
    let before = "@s = addrspace(2) constant [14 x i8] c\" addrspace(4)\\22\"\n\
        %g = addrspacecast ptr %p to ptr addrspace(4)\n\
        %l = addrspacecast ptr addrspace(4) addrspacecast (ptr @\" to \" to ptr addrspace(4)) to ptr addrspace(3)";
    let after = "@s = addrspace(1) constant [14 x i8] c\" addrspace(4)\\22\"\n\
        %g = bitcast ptr %p to ptr\n\
        %l = addrspacecast ptr bitcast (ptr @\" to \" to ptr) to ptr addrspace(3)";
    assert_eq!(super::legalise::address_spaces::convert_text(before), after);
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
                hopper(),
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
        super::explain(
            &program,
            0,
            hopper(),
            &Variant::default(),
            Listing::Assembly,
            &Default::default(),
        )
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
}

#[test]
fn only_the_registers_that_are_wider_than_their_store_are_moved() {
    use super::assemble::narrow_stores::guarded;
    let pair = guarded("\tst.v2.b8 \t[%rd1], {%r2, 7};").unwrap();
    assert!(pair.ends_with("st.v2.b8 \t[%rd1], {%bits0, 7}; }"));
    assert_eq!(guarded("\tst.b32 \t[%rd1], %r2;"), None);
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
    super::assemble::cubin::read_attributes(&records, hopper().direct, &mut code).unwrap();
    assert_eq!((code.registers, code.barriers, code.stack_bytes), (30, 1, 256));
    assert!(
        super::assemble::cubin::read_attributes(&records[..10], hopper().direct, &mut code)
            .is_err()
    );
}
