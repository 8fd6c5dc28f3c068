//! Programs from source, objects, saved binaries and SPIR-V, and the kernels made from them.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use ferrule_ult::api::*;
use ferrule_ult::rig::{Argument, Kernel, Local, Owned, Program, Rig, text};
use ferrule_ult::{code, ok, query, try_create, try_query};

const MIRROR: &str = include_str!("../../testdata/format-1.cl");
const FORMAT_1: &[u8] = include_bytes!("../../testdata/format-1.bin");

fn own(handle: cl_program) -> Program {
    Program(Owned(handle, clReleaseProgram))
}

fn from_source(rig: &Rig, source: &str) -> Program {
    let (start, length) = (source.as_ptr().cast(), source.len());
    own(try_create!(clCreateProgramWithSource(rig.context.0, 1, &start, &length)).unwrap())
}

fn from_binary(rig: &Rig, binary: &[u8]) -> Result<Program, i32> {
    let (context, device, start, mut status) = (rig.context.0, rig.device.0, binary.as_ptr(), 1);
    let made = try_create!(clCreateProgramWithBinary(
        context,
        1,
        &device,
        &binary.len(),
        &start,
        &mut status
    ));
    assert_eq!(status, made.err().unwrap_or(CL_SUCCESS));
    made.map(own)
}

fn from_spirv(rig: &Rig, module: &[u8]) -> Result<Program, i32> {
    try_create!(clCreateProgramWithIL(rig.context.0, module.as_ptr().cast(), module.len())).map(own)
}

fn build(program: &Program, options: &CStr) -> i32 {
    code!(clBuildProgram(program.handle(), 0, null(), options.as_ptr(), None, null_mut()))
}

/// Gives the program, if there is one, and the code.
fn link(rig: &Rig, inputs: &[&Program], options: &CStr) -> (Option<Program>, i32) {
    let (handles, mut code): (Vec<_>, _) = (inputs.iter().map(|input| input.handle()).collect(), 1);
    let (count, options) = (handles.len() as u32, options.as_ptr());
    // SAFETY: the handles are live, and the list has its stated length.
    let linked = unsafe {
        clLinkProgram(
            rig.context.0,
            0,
            null(),
            options,
            count,
            handles.as_ptr(),
            None,
            null_mut(),
            &mut code,
        )
    };
    ((!linked.is_null()).then(|| own(linked)), code)
}

fn binary_of(program: &Program) -> Vec<u8> {
    let size = query!(clGetProgramInfo(program.handle(), CL_PROGRAM_BINARY_SIZES) as usize);
    let mut binary = vec![0u8; size];
    let mut targets = [binary.as_mut_ptr()];
    ok!(clGetProgramInfo(
        program.handle(),
        CL_PROGRAM_BINARIES,
        8,
        targets.as_mut_ptr().cast(),
        null_mut()
    ));
    binary
}

fn log_of(rig: &Rig, program: &Program) -> String {
    text(try_query!(clGetProgramBuildInfo(program.handle(), rig.device.0, CL_PROGRAM_BUILD_LOG)))
}

/// Runs a fresh build of [`MIRROR`].
fn check_mirror(rig: &Rig, program: &Program) {
    let (data, line) = (rig.buffer(&[1, 2, 3, 4, 5, 6, 7, 8]), [10i64, 500]);
    let count = program.kernel("count", &[]);
    rig.launch(&count, &[1], &[]);
    rig.launch(&count, &[1], &[]);
    rig.launch(&program.kernel("mirror", &[&data, &line, &Local(16)]), &[8], &[4]);
    assert_eq!(rig.read(&data), [586, 577, 570, 565, 626, 617, 610, 605]);
}

#[test]
fn kernels_share_variables_that_each_build_starts_afresh() {
    Rig::each(|rig| {
        let program = rig.build(MIRROR, "-cl-std=CL2.0");
        check_mirror(rig, &program);
        check_mirror(rig, &rig.build(MIRROR, "-cl-std=CL2.0"));

        let attached = program.kernel("count", &[]);
        assert_eq!(build(&program, c"-cl-std=CL3.0"), CL_INVALID_OPERATION);
        drop(attached);
        assert_eq!(build(&program, c"-cl-std=CL3.0"), CL_SUCCESS);
        check_mirror(rig, &program);
    });
}

#[test]
fn a_binary_of_format_1_with_code_for_another_cpu_still_runs() {
    assert_eq!(FORMAT_1[..12], *b"FERRULE\0\x01\0\0\0");
    Rig::each(|rig| {
        let program = from_binary(rig, FORMAT_1).unwrap();
        let passed_on = binary_of(&program);
        for program in [program, from_binary(rig, &passed_on).unwrap()] {
            assert_eq!(build(&program, c""), CL_SUCCESS, "{}", log_of(rig, &program));
            check_mirror(rig, &program);
        }
    });
}

#[test]
fn a_saved_binary_runs_and_a_damaged_one_is_refused() {
    Rig::each(|rig| {
        let original = rig.build(MIRROR, "-cl-std=CL2.0");
        check_mirror(rig, &original);
        let binary = binary_of(&original);
        let loaded = from_binary(rig, &binary).unwrap();
        assert_eq!(build(&loaded, c""), CL_SUCCESS);
        check_mirror(rig, &loaded);

        let mut flipped = binary.clone();
        flipped[binary.len() / 2] ^= 1;
        for damaged in [&flipped, &binary[..binary.len() - 1], &binary[..12], MIRROR.as_bytes()] {
            assert_eq!(from_binary(rig, damaged).err(), Some(CL_INVALID_BINARY));
        }
    });
}

#[test]
fn objects_with_headers_link_through_a_saved_library() {
    Rig::each(|rig| {
        let header = from_source(rig, "int twice(int); extern constant int base;");
        let [user, maker] = [
            "kernel void k(global int* p) { *p = twice(*p) + base; }",
            "constant int base = BASE; int twice(int x) { return 2 * x; }",
        ]
        .map(|source| {
            let program = from_source(rig, &format!("#include \"lib/twice.h\"\n{source}"));
            let (options, name) = (c"-D BASE=100".as_ptr(), c"lib/twice.h".as_ptr());
            ok!(clCompileProgram(
                program.handle(),
                0,
                null(),
                options,
                1,
                &header.handle(),
                &name,
                None,
                null_mut()
            ));
            program
        });
        let library = link(rig, &[&maker], c"-create-library").0.unwrap();
        let library = from_binary(rig, &binary_of(&library)).unwrap();
        let executable = link(rig, &[&user, &library], c"").0.unwrap();
        let data = rig.buffer(&[21]);
        rig.launch(&executable.kernel("k", &[&data]), &[1], &[]);
        assert_eq!(rig.read(&data), [142]);

        let (incomplete, code) = link(rig, &[&user], c"");
        assert_eq!(code, CL_LINK_PROGRAM_FAILURE);
        assert!(log_of(rig, &incomplete.unwrap()).contains("'twice' is used but never defined"));
        assert!(matches!(link(rig, &[&user], c"-bogus"), (None, CL_INVALID_LINKER_OPTIONS)));
        assert!(matches!(link(rig, &[&user, &executable], c""), (None, CL_INVALID_OPERATION)));
    });
}

#[test]
fn failed_builds_give_their_code_and_a_log_and_spoil_nothing() {
    let deep = format!("kernel void k(global int* p) {{ *p = {}1; }}", "~".repeat(1 << 20));
    let cases = [
        ("kernel void k() {}", "-cl-bogus", CL_INVALID_BUILD_OPTIONS, "'-cl-bogus'"),
        ("\nkernel void k() { oops; }", "", CL_BUILD_PROGRAM_FAILURE, "<source>:2:19: error"),
        ("#pragma clang __debug crash", "", CL_BUILD_PROGRAM_FAILURE, "ferrulec stopped: signal"),
        (&deep, "", CL_BUILD_PROGRAM_FAILURE, "nests too deeply"),
        (
            "__attribute__((intel_reqd_sub_group_size(3))) kernel void k() {}",
            "",
            CL_BUILD_PROGRAM_FAILURE,
            "sub-groups of 3",
        ),
    ];
    Rig::each(|rig| {
        for (source, options, code, words) in cases {
            let (found, log) = rig.try_build(source, options).err().expect(words);
            assert!(found == code && log.contains(words), "{found}: {log}");
        }
        check_mirror(rig, &rig.build(MIRROR, "-cl-std=CL2.0 -DAFTER_FAILURES"));
    });
}

#[test]
fn threads_build_side_by_side() {
    Rig::each(|rig| {
        let run = |n: i32| {
            let data = rig.zeros::<i32>(1);
            let program =
                rig.build("kernel void k(global int* p) { *p = N; }", &format!("-DN={n}"));
            rig.launch(&program.kernel("k", &[&data]), &[1], &[]);
            assert_eq!(rig.read(&data), [n]);
        };
        std::thread::scope(|scope| (1..=6).for_each(|n| _ = scope.spawn(move || run(n))));
    });
}

#[test]
fn spirv_computes_what_its_source_does() {
    let module = include_bytes!("../../../compiler/testdata/tour.spv");
    let source = include_str!("../../../compiler/testdata/tour.cl");
    Rig::each(|rig| {
        let input = rig.buffer(&(0..64).map(|i| i as f32 * 0.37 - 3.0).collect::<Vec<_>>());
        let run = |program: &Program| {
            let out = rig.zeros::<u32>(64 * 16);
            rig.launch(&program.kernel("tour", &[&out, &input, &Local(64), &77]), &[64], &[16]);
            rig.read(&out)
        };
        let program = from_spirv(rig, module).unwrap();
        assert_eq!(build(&program, c""), CL_SUCCESS, "{}", log_of(rig, &program));
        let found = run(&program);
        assert_eq!(found, run(&rig.build(source, "-cl-std=CL2.0")));
        assert_eq!((found[0], found[26 * 16 + 2], found[9]), (654, 111, 1240));
        assert_eq!(from_spirv(rig, &module[..module.len() - 10]).err(), Some(CL_INVALID_VALUE));
    });
}

#[test]
fn arguments_are_described_whether_the_build_asked_or_not() {
    Rig::each(|rig| {
        for options in ["-w", "-cl-kernel-arg-info"] {
            let kernel = rig.build("kernel void k(int count) {}", options).kernel("k", &[]);
            let name = try_query!(clGetKernelArgInfo(kernel.handle(), 0, CL_KERNEL_ARG_NAME));
            assert_eq!(name, Ok(b"count\0".to_vec()));
        }
    });
}

#[test]
fn wrong_arguments_are_refused_and_a_clone_keeps_its_own() {
    let set = |kernel: &Kernel, index, argument: &dyn Argument| {
        let (size, value) = argument.size_and_value();
        code!(clSetKernelArg(kernel.handle(), index, size, value))
    };
    Rig::each(|rig| {
        let source = "kernel void k(global int* p, int x, local int* l) { *l = x; *p += *l; }";
        let data = rig.zeros::<i32>(1);
        let kernel = rig.build(source, "").kernel("k", &[&data, &1, &Local(4)]);
        let foreign = Rig::new(&[rig.device.0]).zeros::<i32>(1);
        assert_eq!(set(&kernel, 3, &1), CL_INVALID_ARG_INDEX);
        assert_eq!(set(&kernel, 0, &1), CL_INVALID_ARG_SIZE);
        assert_eq!(set(&kernel, 0, &rig.queue), CL_INVALID_MEM_OBJECT);
        assert_eq!(set(&kernel, 0, &foreign), CL_INVALID_CONTEXT);
        assert_eq!(set(&kernel, 1, &1i64), CL_INVALID_ARG_SIZE);
        assert_eq!(set(&kernel, 1, &Local(4)), CL_INVALID_ARG_VALUE);
        assert_eq!(set(&kernel, 2, &1), CL_INVALID_ARG_VALUE);

        let clone =
            Kernel(Owned(try_create!(clCloneKernel(kernel.handle())).unwrap(), clReleaseKernel));
        kernel.set(1, &20);
        rig.launch(&kernel, &[1], &[]);
        rig.launch(&clone, &[1], &[]);
        assert_eq!(rig.read(&data), [21]);
    });
}

#[test]
fn given_vector_literals_of_constants_and_swizzles_then_each_part_is_in_its_place() {
    let source = "kernel void k(global uint* p, global uint4* out) {
        out[0] = (uint4)((uint3)(5), vload4(0, p).s1);
        out[1] = (uint4)((uint2)(5, 6), vload4(0, p).s32);
        out[2] = (uint4)(((uint4)(5, 6, 7, 8)).s3, vload4(0, p).s2, ((uint4)(9)).s01);
        out[3] = (uint4)(((uint4)(5, 6, 7, 8)).s21, vload4(0, p).s03);
    }";
    Rig::each(|rig| {
        let (p, out) = (rig.buffer(&[10u32, 11, 12, 13]), rig.buffer(&[0u32; 16]));
        rig.launch(&rig.build(source, "").kernel("k", &[&p, &out]), &[1], &[1]);
        assert_eq!(rig.read(&out), [5, 5, 5, 11, 5, 6, 13, 12, 8, 12, 9, 9, 7, 6, 10, 13]);
    });
}
