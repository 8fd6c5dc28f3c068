use std::path::Path;

use ferrule_binary::language::Language;
use ferrule_binary::program::{Access, ArgKind, ImageType, Module};
use ferrule_binary::protocol::{Input, Job};
use ferrule_binary::spirv::{Outline, instructions, words};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rspirv::spirv::{BuiltIn, Op, StorageClass};

use crate::front;

fn tour() -> Vec<u32> {
    words(include_bytes!("../../../testdata/tour.spv")).unwrap()
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// An error holds the log.
fn build(bytes: &[u8], constants: &[(u32, u64)]) -> Result<Module, String> {
    let input = Input::Spirv { bytes, constants: constants.to_vec() };
    let built = front::build(
        &Job::Compile { input, options: "", link: true },
        &Language::portable(),
        Path::new(""),
    );
    built.module.map_err(|_| built.log)
}

/// A module with `%1` void, `%2` int and `%3` float, then `more`.
fn assemble(notes: &[(Op, &[u32])], more: &[(Op, &[u32])]) -> Vec<u8> {
    let start: [(Op, &[u32]); 2] = [(Op::Capability, &[6]), (Op::MemoryModel, &[2, 2])];
    let types: [(Op, &[u32]); 3] =
        [(Op::TypeVoid, &[1]), (Op::TypeInt, &[2, 32, 0]), (Op::TypeFloat, &[3, 32])];
    let mut words = vec![0x0723_0203, 0x1_0400, 0, 100, 0];
    for (op, operands) in [&start, notes, &types, more].concat() {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    bytes_of(&words)
}

#[test]
fn a_module_in_either_byte_order_describes_its_kernels() {
    let words = tour();
    let module = build(&bytes_of(&words), &[]).unwrap();
    let swapped: Vec<_> = words.iter().map(|word| word.swap_bytes()).collect();
    assert_eq!(build(&bytes_of(&swapped), &[]).unwrap(), module);

    let [tour, images] = &module.kernels[..] else { panic!("{:?}", module.kernels) };
    let kinds = |kernel: &ferrule_binary::program::KernelInfo| {
        kernel.args.iter().map(|arg| arg.kind).collect::<Vec<_>>()
    };
    assert_eq!(kinds(tour), [ArgKind::Global, ArgKind::Global, ArgKind::Local, ArgKind::Value]);
    assert_eq!((tour.required_local_size, tour.static_local_bytes), (Some([16, 1, 1]), 4));
    let image = |access| ArgKind::Image(ImageType::D2, access);
    assert_eq!(
        kinds(images),
        [image(Access::ReadOnly), image(Access::WriteOnly), ArgKind::Sampler]
    );
    assert_eq!(module.printf_strings, [b"%d is negative\n"]);
    assert_eq!(module.globals.relocations.len(), 1);
}

#[test]
fn specialisation_constants_reach_types_and_execution_modes() {
    let name = u32::from(b'k');
    let module = assemble(
        &[
            (Op::EntryPoint, &[6, 20, name]),
            (Op::ExecutionModeId, &[20, 38, 10, 11, 10]),
            (Op::Decorate, &[10, 1, 7]),
        ],
        &[
            (Op::SpecConstant, &[2, 10, 2]),
            (Op::SpecConstantOp, &[2, 11, Op::IMul as u32, 10, 10]),
            (Op::TypeArray, &[12, 3, 11]),
            (Op::TypePointer, &[13, 7, 12]),
            (Op::TypeFunction, &[14, 1]),
            (Op::Function, &[1, 20, 0, 14]),
            (Op::Label, &[21]),
            (Op::Variable, &[13, 22, 7]),
            (Op::Return, &[]),
            (Op::FunctionEnd, &[]),
        ],
    );
    assert_eq!(Outline::read(&module).unwrap().spec_constant_size(7), Some(4));
    for (constants, n) in [(&[][..], 2), (&[(3, 9), (7, 5)], 5)] {
        let kernel = &build(&module, constants).unwrap().kernels[0];
        assert_eq!(kernel.required_local_size, Some([n, n * n, n]));
        assert_eq!(kernel.private_bytes, u64::from(4 * n * n));
    }
}

#[test]
fn built_in_variables_may_have_any_storage_class() {
    for class in [StorageClass::Input, StorageClass::UniformConstant, StorageClass::CrossWorkgroup]
    {
        let module = assemble(
            &[
                (Op::EntryPoint, &[6, 20, b'k'.into(), 11]),
                (Op::Decorate, &[11, 11, BuiltIn::WorkDim as u32]),
            ],
            &[
                (Op::TypePointer, &[10, class as u32, 2]),
                (Op::Variable, &[10, 11, class as u32]),
                (Op::TypeFunction, &[14, 1]),
                (Op::Function, &[1, 20, 0, 14]),
                (Op::Label, &[21]),
                (Op::Load, &[2, 22, 11]),
                (Op::Return, &[]),
                (Op::FunctionEnd, &[]),
            ],
        );
        let _context = crate::llvm::Context::enter();
        assert_eq!(
            crate::spirv::read(&module, &[], &Language::portable())
                .unwrap()
                .calls_to("_Z12get_work_dimv")
                .len(),
            1
        );
    }
}

#[test]
fn the_log_names_the_faulty_instruction() {
    let in_function = |op: Op, operands: &[u32]| {
        assemble(
            &[],
            &[
                (Op::Constant, &[2, 10, 1]),
                (Op::TypeFunction, &[14, 1]),
                (Op::Function, &[1, 20, 0, 14]),
                (Op::Label, &[21]),
                (op, operands),
                (Op::Return, &[]),
                (Op::FunctionEnd, &[]),
            ],
        )
    };
    let cases = [
        (
            assemble(&[(Op::Capability, &[2])], &[]),
            "OpCapability at word 10: the capability Geometry",
        ),
        (
            assemble(&[], &[(Op::TypeInt, &[2, 8, 0])]),
            "%2 = OpTypeInt at word 19: its id is already",
        ),
        (assemble(&[], &[(Op::TypeMatrix, &[9, 3, 2])]), "%9 = OpTypeMatrix at word 19"),
        (
            in_function(Op::FAdd, &[3, 30, 10, 10]),
            "%30 = OpFAdd at word 33: operand %10 has the wrong",
        ),
        (in_function(Op::IAdd, &[2, 30, 10, 31]), "%30 = OpIAdd at word 33: %31 is not a value"),
        (in_function(Op::IAdd, &[3, 30, 10, 10]), "its result type is wrong"),
        (in_function(Op::DPdx, &[3, 30, 10]), "%30 = OpDPdx at word 33: this instruction is not"),
    ];
    for (module, expected) in cases {
        let log = build(&module, &[]).unwrap_err();
        assert!(log.contains(expected), "{log}");
    }
}

/// Most changes keep the module's framing, so that they reach the reader's checks.
fn mutate(words: &mut [u32], choice: usize, other: usize, kind: u32) {
    let Ok(all) = instructions(words) else { return };
    let [target, donor] = [choice, other].map(|pick| &all[pick % all.len()]);
    let place = target.position + (choice >> 16) % (target.operands.len() + 1);
    let donated = donor.operands.get((other >> 16) % 3).copied().unwrap_or(0);
    let (start, opcode) = (target.position, donor.opcode);
    match kind {
        0 => words[start] = words[start] & !0xffff | opcode,
        1 => words[start] = words[start] & !0xffff | (other % 410) as u32,
        2 => words[place] ^= 1 << (other % 32),
        3 => words[place] = [0, 1, u32::MAX, 1 << 31][other % 4],
        _ if place > start => words[place] = donated,
        _ => {}
    }
}

#[test]
fn a_mutated_module_builds_or_is_refused_with_a_reason() {
    let intact = tour();
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(3000)
    };
    proptest!(config, |(changes in prop::collection::vec((any::<usize>(), any::<usize>(), 0..8u32), 1..3))| {
        let mut words = intact.clone();
        changes.into_iter().for_each(|(choice, other, kind)| mutate(&mut words, choice, other, kind));
        match build(&bytes_of(&words), &[]) {
            Ok(module) => prop_assert!(module.is_consistent()),
            Err(log) => prop_assert!(log.len() > "error: \n".len()),
        }
    });
}

/// The words of a literal string.
fn text(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// A kernel whose body has `%10`, the int 3, and `%12`, an imported function of two ints.
fn with_import(
    name: &str,
    notes: &[(Op, &[u32])],
    body: &[(Op, &[u32])],
) -> Result<Module, String> {
    let linkage = [&[12, 41], &text(name)[..], &[1]].concat();
    let start: &[(Op, &[u32])] = &[
        (Op::Constant, &[2, 10, 3]),
        (Op::TypeFunction, &[11, 2, 2, 2]),
        (Op::TypePointer, &[13, 7, 2]),
        (Op::TypeFunction, &[14, 1]),
        (Op::Function, &[2, 12, 0, 11]),
        (Op::FunctionParameter, &[2, 15]),
        (Op::FunctionParameter, &[2, 16]),
        (Op::FunctionEnd, &[]),
        (Op::Function, &[1, 20, 0, 14]),
        (Op::Label, &[21]),
    ];
    let entry: &[(Op, &[u32])] =
        &[(Op::EntryPoint, &[6, 20, b'k'.into()]), (Op::Decorate, &linkage)];
    let code = [start, body, &[(Op::Return, &[]), (Op::FunctionEnd, &[])]].concat();
    build(&assemble(&[entry, notes].concat(), &code), &[])
}

#[test]
fn what_sycl_compilers_emit_is_read() {
    let notes: &[(Op, &[u32])] = &[
        (Op::Capability, &[5910]),
        (Op::Capability, &[6400]),
        (Op::ExecutionMode, &[20, 35, 32]),
        (Op::AliasDomainDeclINTEL, &[30]),
    ];
    let (aligned, in_scope) = (2, 0x1_0000);
    let body: &[(Op, &[u32])] = &[
        (Op::Variable, &[13, 22, 7]),
        (Op::CopyMemory, &[22, 22, aligned | in_scope, 4, 30, aligned, 4]),
        (Op::FunctionCall, &[2, 23, 12, 10, 10]),
        (Op::GroupIMulKHR, &[2, 24, 10, 0, 23]),
    ];
    let module = with_import("llvm.usub.sat.i32", notes, body).unwrap();
    assert_eq!(module.kernels[0].required_sub_group_size, Some(32));
    for refused in ["llvm.usub.sat.i64", "llvm.x86.bmi.pext.32"] {
        assert!(with_import(refused, notes, body).is_err(), "{refused}");
    }
}

#[test]
fn a_pipe_instruction_with_other_operands_is_refused() {
    let log = with_import("f", &[], &[(Op::ReadPipe, &[2, 22, 10, 10, 10, 10])]).unwrap_err();
    assert!(log.contains("no built-in has these types"), "{log}");
}
