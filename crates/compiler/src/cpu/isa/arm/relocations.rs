//! How addresses go into instructions, by Arm's "ELF for the Arm 64-bit Architecture".

use object::elf::*;

use crate::cpu::target::{Relocation, distance_32};

pub fn of(kind: u32) -> Option<Relocation> {
    Some(match kind {
        R_AARCH64_ABS64 => Relocation::Absolute,
        R_AARCH64_PREL32 => Relocation::InWord(distance_32),
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => Relocation::InWord(branch),
        R_AARCH64_ADR_PREL_PG_HI21 => Relocation::InWord(page),
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => Relocation::InWord(in_page::<1>),
        R_AARCH64_LDST16_ABS_LO12_NC => Relocation::InWord(in_page::<2>),
        R_AARCH64_LDST32_ABS_LO12_NC => Relocation::InWord(in_page::<4>),
        R_AARCH64_LDST64_ABS_LO12_NC => Relocation::InWord(in_page::<8>),
        R_AARCH64_LDST128_ABS_LO12_NC => Relocation::InWord(in_page::<16>),
        R_AARCH64_ADR_GOT_PAGE => Relocation::SlotInWord(page),
        R_AARCH64_LD64_GOT_LO12_NC => Relocation::SlotInWord(in_page::<8>),
        _ => return None,
    })
}

/// The low `bits` of a signed number, if that is all of it.
fn field(number: i64, bits: u32) -> Option<u32> {
    matches!(number >> (bits - 1), 0 | -1).then_some(number as u32 & ((1 << bits) - 1))
}

fn branch(word: u32, at: i64, target: i64) -> Option<u32> {
    Some(word & !0x03ff_ffff | field((target - at) / 4, 26)?)
}

/// `adrp` counts in 4 KiB, whatever the system's pages are.
fn page(word: u32, at: i64, target: i64) -> Option<u32> {
    let pages = field((target >> 12) - (at >> 12), 21)?;
    Some(word & !0x60ff_ffe0 | (pages & 3) << 29 | pages >> 2 << 5)
}

fn in_page<const SCALE: u32>(word: u32, _: i64, target: i64) -> Option<u32> {
    let offset = target as u32 & 0xfff;
    offset.is_multiple_of(SCALE).then_some(word & !(0xfff << 10) | (offset / SCALE) << 10)
}
