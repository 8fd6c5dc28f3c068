extern crate std;

use std::vec::Vec;

use crate::compute::SetLocalMemory;
use crate::host::Semaphore;
use crate::method::Run;
use crate::qmd::{Qmd, ReleaseSize};
use crate::ring::Entry;
use crate::{Generation, HOPPER, Layout, Method, Shifted, UpperFirst};

#[test]
fn methods_encode_as_the_headers_say_and_decode_again() {
    let acquire = Semaphore::acquire(0x7f12_3456_7890, 0x1_0000_0002);
    let local = SetLocalMemory { address: UpperFirst(0x12_3456_0000) };
    let mut words = Vec::new();
    acquire.append_to(&mut words);
    local.append_to(&mut words);
    assert_eq!(words[..6], [0x2005_0017, 0x3456_7890, 0x7f12, 2, 1, 0x0100_1003]);
    assert_eq!(words[6..], [0x2002_21e4, 0x12, 0x3456_0000]);

    let (first, rest) = Run::split(&words).unwrap();
    assert_eq!((first.decode(), first.decode::<SetLocalMemory>()), (Some(acquire), None));
    assert_eq!(Run::split(rest).unwrap().0.decode(), Some(local));
    assert!(Run::split(&rest[..2]).is_none());
}

#[test]
fn given_a_bit_outside_every_field_then_decoding_fails() {
    let mut words = Semaphore::release(0x1000, 1).encode();
    words[4] |= 1 << 8;
    assert_eq!(Semaphore::decode(&words), None);
}

#[test]
fn a_ring_entry_holds_its_address_and_length() {
    let entry = Entry { pushbuffer: Shifted(0xab_1234_5678), words: 5 };
    assert_eq!(entry.encode(), [0x1234_5678, 0xab | 5 << 10]);
}

#[test]
#[should_panic(expected = "too large")]
fn given_a_pushbuffer_above_the_limit_then_encoding_panics() {
    Entry { pushbuffer: Shifted(crate::ring::ADDRESS_LIMIT), words: 1 }.encode();
}

#[test]
fn a_descriptor_spans_words() {
    let mut qmd = Qmd::new(&HOPPER);
    qmd.set_shape([70_000, 3, 2], [32, 4, 1]);
    qmd.set_bank(0, 0xab_0000_0100, 0x2a4);
    qmd.set_release(0x7f00_0000_0040, 7, ReleaseSize::TwoWords);
    let words = qmd.encode();
    assert_eq!(words[32..35], [70_000, 3, 2]);
    assert_eq!(words[48..50], [0xac00_0004, 2 | 0x2b << 19]);
    assert_eq!(words[20..24], [0x40, 0x7f00, 7, 0]);
    assert_eq!(Qmd::decode(&words), Some(qmd));
}

#[test]
fn occupancy_follows_threads_and_registers() {
    assert_eq!(HOPPER.multiprocessor.resident_blocks(32, 16), 32);
    assert_eq!(HOPPER.multiprocessor.resident_blocks(256, 32), 8);
    assert_eq!(HOPPER.multiprocessor.resident_blocks(256, 33), 6);
    assert_eq!(HOPPER.multiprocessor.resident_blocks(1024, 64), 1);
    assert_eq!(HOPPER.multiprocessor.resident_blocks(1024, 65), 0);
    assert_eq!(HOPPER.shared_memory_config(33 << 10), 17);
}

#[test]
fn the_limit_on_registers_is_the_most_with_which_a_block_fits() {
    for (generation, threads) in
        Generation::ALL.iter().flat_map(|it| (1..=1024).map(move |n| (it, n)))
    {
        let most = generation.multiprocessor.max_registers(threads);
        assert!(generation.multiprocessor.resident_blocks(threads, most) > 0);
        let is_capped = most == crate::Multiprocessor::MOST_REGISTERS_PER_THREAD;
        assert!(is_capped || generation.multiprocessor.resident_blocks(threads, most + 1) == 0);
    }
}
