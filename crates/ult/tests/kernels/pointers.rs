//! Pointers that are no arguments, parts of vectors, and alignment.

use std::ffi::c_void;

use ferrule_ult::api::{CL_MEM_SVM_FINE_GRAIN_BUFFER, clSVMAlloc, clSVMFree};
use ferrule_ult::ok;
use ferrule_ult::rig::Rig;

use crate::HOT_ITEMS;

/// Runs `k` on fine-grained memory that starts as zeros, and returns that. The kernel's first argument
/// points `skipped` words into it, and the second is a struct with the same address.
fn run_on_shared(rig: &Rig, source: &str, words: usize, skipped: usize) -> Vec<u32> {
    let (context, kernel) = (rig.context.handle(), rig.build(source, "").kernel("k", &[]));
    let ones = rig.buffer(&vec![1u32; HOT_ITEMS]);
    // SAFETY: the allocation holds `words` words, and is freed after the launch has finished.
    unsafe {
        let start = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4 * words, 0).cast::<u32>();
        start.write_bytes(0, words);
        let inner = start.add(skipped).cast::<c_void>();
        ok!(clSetKernelArgSVMPointer(kernel.handle(), 0, inner));
        kernel.set(1, &[inner as u64; 2]);
        kernel.set(2, &ones);
        rig.launch(&kernel, &[HOT_ITEMS], &[]);
        rig.finish();
        let content = std::slice::from_raw_parts(start, words).to_vec();
        clSVMFree(context, start.cast());
        content
    }
}

const SIGNATURE: &str = "
    typedef struct { global uint* pointer; ulong number; } View;
    kernel void k(global uint* a, View view, global const uint* ones)";

#[test]
fn given_a_pointer_that_is_no_argument_when_it_names_one_then_each_write_is_seen() {
    let rig = Rig::cpu();
    for other in [
        "view.pointer",
        "((global uint*)view.number)",
        "((global uint*)0 + view.number / 4)",
        "((union { ulong n; global uint* p; }){view.number}).p",
        "((global uint*[]){0, view.pointer})[ones[i]]",
    ] {
        let source = format!(
            "{SIGNATURE} {{ size_t i = get_global_id(0); a[i] = 1; {other}[i] += ones[i]; a[i] *= 3; }}"
        );
        assert!(run_on_shared(&rig, &source, HOT_ITEMS, 0).iter().all(|&x| x == 6), "{other}");
    }
}

#[test]
fn given_updates_through_a_struct_when_an_argument_reads_them_then_none_is_held_back() {
    let source = format!(
        "{SIGNATURE} {{
            size_t i = 2 * get_global_id(0);
            atomic_add(view.pointer + i, 5);
            a[i + 1] = a[i];
        }}"
    );
    assert!(run_on_shared(&Rig::cpu(), &source, 2 * HOT_ITEMS, 0).iter().all(|&x| x == 5));
}

#[test]
fn given_long_counters_after_an_int_when_accumulating_then_each_gets_its_sum() {
    let source =
        format!("{SIGNATURE} {{ atom_add((global ulong*)(a + 1) + get_global_id(0) % 2, 5); }}");
    let sum = 5 * HOT_ITEMS as u32 / 2;
    assert_eq!(run_on_shared(&Rig::cpu(), &source, 8, 1), [0, 0, sum, 0, sum, 0, 0, 0]);
}

#[test]
fn given_host_memory_when_indexed_past_four_gibibytes_then_the_offset_is_whole() {
    let source = "
        kernel void k(global uint* out, ulong text, global const ulong* far) {
            size_t i = get_global_id(0);
            out[i] = ((global uchar*)text)[far[i % 2] + i * i % 251] + ((global uchar*)text)[(uint)far[2] + (uint)i % 8];
        }";
    const FAR: usize = 5 << 30;
    const PAST_INT: usize = 3 << 30;
    let mut text = memmap2::MmapOptions::new().len(6 << 30).no_reserve_swap().map_anon().unwrap();
    (0..251).for_each(|at| text[FAR + at] = at as u8);
    text[PAST_INT..][..8].fill(1);
    let rig = Rig::cpu();
    let (out, far) = (rig.zeros::<u32>(HOT_ITEMS), rig.buffer(&[FAR, FAR, PAST_INT]));
    let kernel = rig.build(source, "").kernel("k", &[&out, &text.as_ptr(), &far]);
    rig.launch(&kernel, &[HOT_ITEMS], &[]);
    assert!(rig.read(&out).into_iter().eq((0..HOT_ITEMS).map(|i| (i * i % 251) as u32 + 1)));
}

#[test]
fn given_work_items_that_store_parts_of_one_vector_then_all_parts_stay() {
    Rig::each(|rig| {
        for store in [
            "v[i / 4][i % 4] = i;",
            "if (i % 4 == 0) v[i / 4].xw = (uint2)(i, i + 3); else if (i % 4 == 1) v[i / 4].zy = (uint2)(i + 1, i);",
            "if (i % 2) v[i / 4].hi[i / 2 % 2] = i / 4 * 4 + 2 + i / 2 % 2; else if (i % 4) v[i / 4].y += i - 1; else v[i / 4].x = i;",
        ] {
            let source =
                format!("kernel void k(global uint4* v) {{ uint i = get_global_id(0); {store} }}");
            let out = rig.zeros::<u32>(HOT_ITEMS);
            rig.launch(&rig.build(&source, "").kernel("k", &[&out]), &[HOT_ITEMS], &[]);
            assert!(rig.read(&out).into_iter().eq(0..HOT_ITEMS as u32), "{store}");
        }
    });
}

#[test]
fn given_variables_with_large_alignments_then_their_addresses_have_them() {
    let source = "
        #define ALIGNED __attribute__((aligned(N)))
        typedef struct ALIGNED { int x[3]; } Wide;
        constant int table[3] ALIGNED = {1, 2, 3};
        global char first, variable[3] ALIGNED;
        kernel void k(global ulong* out) {
            local char near, shared[3] ALIGNED;
            char small[5], array[3] ALIGNED;
            Wide record;
            volatile ulong addresses[] = {(ulong)table, (ulong)variable, (ulong)shared, (ulong)array, (ulong)&record};
            ulong low_bits = (small[out[0] % 5] = first + (near = 0));
            for (int at = 0; at < 5; at++) low_bits |= addresses[at] % N;
            out[get_global_id(0) + 1] = low_bits;
        }";
    let rig = Rig::cpu();
    for (align, items) in [(256, 64), (256, HOT_ITEMS), (8192, 64), (8192, HOT_ITEMS)] {
        let out = rig.zeros::<u64>(items + 1);
        let program = rig.build(source, &format!("-cl-std=CL3.0 -DN={align}"));
        rig.launch(&program.kernel("k", &[&out]), &[items], &[16]);
        assert!(rig.read(&out).iter().all(|&low_bits| low_bits == 0), "aligned({align})");
    }
}
