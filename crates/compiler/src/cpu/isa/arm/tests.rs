//! The instructions that small kernels get at each level.

use ferrule_binary::isa::Isa;
use ferrule_binary::isa::arm::Level;
use ferrule_binary::protocol::Listing;

use crate::cpu::target::Relocation;

fn assembly(body: &str, level: Level) -> String {
    crate::cpu::tests::listing(body, Isa::Arm(level), [64, 1, 1], Listing::Assembly)
}

#[test]
fn given_each_level_then_its_widest_registers_are_used() {
    for (level, register) in Level::ALL.into_iter().zip(["\tv", "\tv", "\tv", "\tz", "\tz"]) {
        let assembly = assembly("a[get_global_id(0)] *= 3;", level);
        assert!(assembly.contains(&format!("fmul{register}")), "{assembly}");
    }
}

#[test]
fn given_sve_then_a_guarded_store_is_predicated() {
    let assembly = assembly("if (b[get_global_id(0)] > 0) a[get_global_id(0)] = 1;", Level::Sve256);
    assert!(assembly.contains("st1w"), "{assembly}");
}

#[test]
fn addresses_are_encoded_as_an_assembler_does() {
    use object::elf::*;
    for (kind, word, at, target, expected) in [
        (R_AARCH64_CALL26, 0x9400_0000, 0x100, 0xf8, Some(0x97ff_fffe)),
        (R_AARCH64_CALL26, 0x9400_0000, 0, 1 << 27, None),
        (R_AARCH64_ADR_PREL_PG_HI21, 0x9000_0008, 0xffc, 0x5000, Some(0xb000_0028)),
        (R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc0_0100, 0, 0x5010, Some(0x3dc0_0500)),
        (R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc0_0100, 0, 0x5008, None),
    ] {
        let Some(Relocation::InWord(patch)) = super::relocations::of(kind) else {
            panic!("{kind}")
        };
        assert_eq!(patch(word, at, target), expected, "{kind}");
    }
}
