use std::fs;
use std::path::Path;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::include::Header;
use ferrule_binary::language::Language;
use ferrule_binary::program::{Access, ArgKind, ImageType, Module, ModuleKind};
use ferrule_binary::protocol::{Build, Input, Job};

use crate::front::{build, build_source};

fn compile(source: &str, options: &str, headers: &[(&str, &str)], folder: &Path) -> Build {
    let header = |&(name, text): &(&str, &str)| Header { name: name.into(), text: text.into() };
    let headers = headers.iter().map(header).collect::<Vec<_>>().into();
    let input = Input::Source { text: source.as_bytes(), headers };
    build(&Job::Compile { input, options, link: false }, &Language::portable(), folder)
}

fn object(source: &str) -> Module {
    compile(source, "-cl-std=CL2.0", &[], Path::new("")).module.unwrap()
}

fn link(modules: &[&Module], options: &str) -> Build {
    build(
        &Job::link(modules.iter().map(|module| module.portable_ir()), options),
        &Language::portable(),
        Path::new(""),
    )
}

fn log_of(source: &str, options: &str) -> String {
    build_source(source, options).expect_err(source).to_string()
}

#[test]
fn arguments_are_aligned_and_described() {
    let module = build_source(
        "typedef struct { char c; long l; } Pair; typedef image2d_t Picture;
         __attribute__((reqd_work_group_size(2, 3, 4), vec_type_hint(uchar4)))
         kernel void k(char c, Pair p, float3 v, global const volatile uint* restrict g,
                       local int* l, constant short* t, Picture i, sampler_t s) {}",
        "",
    )
    .unwrap();
    let kernel = &module.kernels[0];
    let start = size_of::<LaunchHeader>() as u32;
    let found: Vec<_> =
        kernel.args.iter().map(|arg| (arg.kind, arg.offset - start, arg.size)).collect();
    let expected = [
        (ArgKind::Value, 0, 1),
        (ArgKind::Value, 8, 16),
        (ArgKind::Value, 32, 16),
        (ArgKind::Global, 48, 8),
        (ArgKind::Local, 56, 4),
        (ArgKind::Constant, 64, 8),
        (ArgKind::Image(ImageType::D2, Access::ReadOnly), 72, 56),
        (ArgKind::Sampler, 128, 4),
    ];
    assert_eq!((found, kernel.block_size - start), (expected.to_vec(), 136));
    let g = &kernel.args[3];
    assert_eq!((&*g.name, &*g.type_name), ("g", "uint*"));
    assert!(g.is_const && g.is_volatile && g.is_restrict);
    assert_eq!(kernel.attributes, "reqd_work_group_size(2,3,4) vec_type_hint(uchar4)");
}

#[test]
fn each_kernel_is_charged_for_what_it_reaches() {
    let module = build_source(
        "void deep(global int* p) { int a[1000]; a[*p] = 1; printf(\"%d\", a[0]); }
         kernel void inner(global int* p) { local float tile[64]; tile[*p] = 1; deep(p); }
         kernel void outer(global int* p) { inner(p); }
         kernel void apart(global int* p) {}",
        "",
    )
    .unwrap();
    let found = module
        .kernels
        .iter()
        .map(|k| (&*k.name, k.static_local_bytes, k.private_bytes / 1000, k.uses_printf));
    assert!(found.eq([("inner", 256, 4, true), ("outer", 256, 4, true), ("apart", 0, 0, false)]));
}

#[test]
fn groups_must_be_uniform_as_standard_and_options_say() {
    let cases = [
        ("", true),
        ("-cl-arm-non-uniform-work-group-size", false),
        ("-cl-std=CL2.0", false),
        ("-cl-std=CL3.0 -cl-uniform-work-group-size", true),
    ];
    for (options, uniform) in cases {
        let module = build_source("kernel void k() {}", options).unwrap();
        assert_eq!(module.kernels[0].uniform_groups, uniform, "{options}");
    }
}

#[test]
fn each_standard_defines_its_macros_and_accepts_the_extensions() {
    for (standard, version) in
        [("1.1", 110), ("1.2", 120), ("2.0", 200), ("3.0", 300), ("3.1", 310)]
    {
        let source = format!(
            "#pragma OPENCL EXTENSION cl_khr_fp64 : enable
             #pragma OPENCL EXTENSION cl_khr_subgroup_shuffle : enable
             #if __OPENCL_C_VERSION__ != {version} || !__IMAGE_SUPPORT__ || !__FAST_RELAXED_MATH__
             #error wrong macros
             #endif
             inline __attribute__((noinline)) double twice(double x) {{ return 2 * x; }}
             kernel void k(global double* p, global uint* q) {{
                 *p = twice(*p);
                 *q = sub_group_shuffle(*q, 1) + intel_sub_group_shuffle_xor(*q, 1) + bit_reverse(*q);
             }}"
        );
        build_source(&source, &format!("-cl-std=CL{standard} -Werror -cl-fast-relaxed-math"))
            .unwrap();
    }
}

#[test]
fn asm_is_assembly_or_a_name_as_the_source_uses_it() {
    let cases = [
        (r#"asm volatile("mov.u32 %0, %%laneid;" : "=r"(*p));"#, true),
        ("int asm = 1; *p = asm;", false),
    ];
    for (body, is_assembly) in cases {
        let module =
            build_source(&format!("kernel void k(global int* p) {{ {body} }}"), "").unwrap();
        assert_eq!(module.kernels[0].uses_assembly, is_assembly);
    }
    let log = log_of("kernel void k(global int* p) { int asm = 1; *p = asm + oops; }", "");
    assert!(log.contains("undeclared identifier 'oops'"), "{log}");
}

#[test]
fn common_slips_are_warnings_unless_errors_are_asked_for() {
    let cases = [
        ("kernel void k(global float* p) { global float2* q = p; }", "incompatible pointer types"),
        ("#pragma OPENCL EXTENSION cl_made_up : enable", "'cl_made_up' is not offered"),
    ];
    for (source, words) in cases {
        let [plain, quiet, strict] =
            ["", "-w", "-Werror"].map(|options| compile(source, options, &[], Path::new("")));
        assert!(plain.module.is_ok() && plain.log.contains(words), "{}", plain.log);
        assert!(quiet.module.is_ok() && quiet.log.is_empty(), "{}", quiet.log);
        assert!(strict.module.is_err() && strict.log.contains(words), "{}", strict.log);
    }
}

#[test]
fn what_could_not_run_is_reported_by_the_build() {
    let cases = [
        (
            "\n\nkernel void k(global int* p) { *p = ; }",
            "<source>:3:37: error: expected expression",
        ),
        ("int absent(int); kernel void k() { absent(1); }", "function 'absent' is used but never"),
        ("extern global int v; kernel void k() { v = 1; }", "variable 'v' is used but never"),
        (
            "int f(int); int g(int x) { return f(x); } int f(int x) { return g(x); } kernel void k() { f(1); }",
            "recursion",
        ),
        ("kernel void k(int i) { char a[1 << 27]; a[i] = 1; }", "the limit is 64 MiB"),
        ("global char a[1 << 29]; kernel void k() { a[0] = 1; }", "the limit is 256 MiB"),
        ("typedef struct { char a[40000]; } S; kernel void k(S s) {}", "more than 32 KiB"),
        ("#include \"/dev/zero\"", "not a regular file"),
    ];
    for (source, expected) in cases {
        let log = log_of(source, "-cl-std=CL2.0");
        assert!(log.contains(expected), "{log}");
    }
    build_source("int absent(int); int unused() { return absent(1); } kernel void k() {}", "")
        .unwrap();
}

#[test]
fn variables_move_to_one_block_with_what_they_point_to() {
    let module = build_source(
        "global int zeros[100];
         constant short table[] = {1, 2, 3};
         constant short stays[] = {7, 8, 9};
         global struct { char tag; constant short* p; float f; } entry = {5, &table[2], 1.0f};
         kernel void k(int i) { zeros[i] = *entry.p + stays[i] + table[1]; }",
        "-cl-std=CL2.0",
    )
    .unwrap();
    let mut initial = [0; 28];
    initial[..6].copy_from_slice(&[1, 0, 2, 0, 3, 0]);
    (initial[8], initial[16]) = (5, 4);
    initial[24..].copy_from_slice(&1f32.to_le_bytes());
    let globals = &module.globals;
    assert_eq!(
        (&globals.initial[..], &globals.relocations[..], globals.size),
        (&initial[..], &[16][..], 437)
    );
    assert_eq!(link(&[&module], "").module.unwrap().globals, *globals);
}

#[test]
fn cxx_constructors_run_while_building() {
    let source = "struct Pair { int a, b; Pair(int x) : a(x), b(twice(x)) {} static int twice(int x) { return 2 * x; } ~Pair() {} };
                  Pair pair(21); kernel void k(global int* p) { *p = pair.b++ + pair.a++; }";
    let module = build_source(source, "-cl-std=CLC++2021").unwrap();
    assert_eq!(module.kernels.len(), 1);
    let mut words: Vec<_> = module.globals.initial.chunks(4).map(|word| word[0]).collect();
    words.retain(|&word| word != 0);
    words.sort();
    assert_eq!(words, [21, 42]);
}

#[test]
fn objects_and_libraries_link() {
    const SHARED: &str = "inline int one() { return 1; } ";
    let user =
        object(&format!("{SHARED} int f(); kernel void k(global int* p) {{ *p = f() + one(); }}"));
    let maker = object(&format!("{SHARED} int f() {{ return one(); }}"));
    let library = link(&[&maker], "-create-library").module.unwrap();
    assert_eq!(library.kind, ModuleKind::Library);
    assert_eq!(link(&[&user, &library], "").module.unwrap().kernels[0].name, "k");

    assert!(link(&[&user], "").log.contains("'f' is used but never defined"));
    assert!(link(&[&user, &maker, &maker], "").log.contains("multiply defined"));
    let other = object("float f(float x) { return x; }");
    assert!(link(&[&user, &other], "").log.contains("'f' is declared with different types"));
}

#[test]
fn embedded_headers_come_first_and_every_place_on_disk_is_recorded() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("my dir")).unwrap();
    fs::write(folder.path().join("my dir/a.h"), "#error not the embedded one").unwrap();
    fs::write(folder.path().join("my dir/b.h"), "\u{feff}#pragma once\r\nint b() { return 1; }")
        .unwrap();
    let source = "#include <a.h>\n\u{feff}#include \"b.h\"\n#include \"my dir/../my dir/b.h\"\nC";
    let headers =
        [("a.h", "#include \"sub/c.h\""), ("sub/c.h", "#define C"), ("a.h", "#error second")];
    let built = compile(source, "-I absent -I \"my dir\"", &headers, folder.path());
    assert!(built.module.is_ok(), "{}", built.log);
    // The working folder, `absent`, `my dir`, and the path through `..`.
    assert_eq!(built.dependencies.len(), 4, "{:?}", built.dependencies);
}

#[test]
fn an_empty_quoted_value_does_not_swallow_the_next_option() {
    let source = "kernel void k(global int* out) { *out = X; }";
    for options in [r#"-I "" -DX=1"#, r#"-DX=1 -I ''"#, r#""" -DX=1"#] {
        build_source(source, options).expect(options);
    }
}
