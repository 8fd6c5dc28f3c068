//! Copies that bypass the host's caches, which suit write-combined mappings and long transfers.

use std::arch::x86_64::*;
use std::ptr::copy_nonoverlapping;

const VECTOR: usize = size_of::<__m128i>();

/// The bytes that [`write_blocks`] takes from its source at a time.
pub const BLOCK: usize = 128;

/// Makes earlier [`write`]s visible before any later store.
#[inline]
pub fn fence() {
    // SAFETY: every x86-64 processor has SSE.
    unsafe { _mm_sfence() }
}

/// # Safety
/// As for [`copy_nonoverlapping`]. A [`fence`] must follow before anyone reads the bytes.
#[inline]
pub unsafe fn write(from: *const u8, to: *mut u8, bytes: usize) {
    let head = to.align_offset(VECTOR).min(bytes);
    let end = head + (bytes - head) / VECTOR * VECTOR;
    // SAFETY: all offsets are below `bytes`, and the vector stores are aligned.
    unsafe {
        copy_nonoverlapping(from, to, head);
        for at in (head..end).step_by(VECTOR) {
            _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
        }
        copy_nonoverlapping(from.add(end), to.add(end), bytes - end);
    }
}

/// Whether this processor can run [`write_blocks`].
#[inline]
pub fn can_write_blocks() -> bool {
    is_x86_feature_detected!("avx")
}

/// Writes `length` bytes past the cache. `source` gives up to a block of those at an offset.
///
/// # Safety
/// [`can_write_blocks`] is true, and `to` has `length` bytes. A [`fence`] must follow before anyone
/// reads them.
#[target_feature(enable = "avx")]
pub unsafe fn write_blocks(to: *mut u8, length: usize, source: impl Fn(usize) -> *const u8) {
    const WIDE: usize = size_of::<__m256i>();
    let head = to.align_offset(64).min(length);
    let tail = head + (length - head) / BLOCK * BLOCK;
    // SAFETY: the caller promises `length` bytes, and the stores are aligned from `head` on.
    unsafe {
        to.copy_from(source(0), head);
        for offset in (head..tail).step_by(BLOCK) {
            let (from, to) = (source(offset).cast::<__m256i>(), to.add(offset).cast::<__m256i>());
            for index in 0..BLOCK / WIDE {
                _mm256_stream_si256(to.add(index), _mm256_loadu_si256(from.add(index)));
            }
        }
        to.add(tail).copy_from(source(tail), length - tail);
    }
}

/// Reads write-combined memory with one trip over the bus for each line, where a plain copy would
/// make one for each load.
///
/// # Safety
/// As for [`copy_nonoverlapping`], and the aligned vectors that hold the source are readable too.
pub unsafe fn read(from: *const u8, to: *mut u8, bytes: usize) {
    let (skipped, is_streamed) = (from as usize % VECTOR, is_x86_feature_detected!("sse4.1"));
    // SAFETY: the loads are aligned, and only the bytes asked for are stored.
    unsafe {
        // Drops the lines that earlier streaming loads left behind.
        _mm_mfence();
        for at in (0..skipped + bytes).step_by(VECTOR) {
            let (source, vector): (_, __m128i);
            source = from.sub(skipped).add(at).cast::<__m128i>();
            if is_streamed && bytes > VECTOR {
                std::arch::asm!(
                    "movntdqa {}, [{}]", out(xmm_reg) vector, in(reg) source,
                    options(nostack, readonly, preserves_flags),
                );
            } else {
                vector = source.read_volatile();
            }
            let (start, end) = (at.max(skipped), (at + VECTOR).min(skipped + bytes));
            let wanted = (&raw const vector).cast::<u8>().add(start - at);
            copy_nonoverlapping(wanted, to.add(start - skipped), end - start);
        }
    }
}

#[test]
fn every_alignment_and_length_is_copied_exactly() {
    let source: Vec<u8> = (1..=128).collect();
    for copy in [read, write] {
        for (start, bytes) in (0..17).flat_map(|start| (0..70).map(move |bytes| (start, bytes))) {
            let (mut got, mut expected) = ([0; 128], [0; 128]);
            expected[start + 3..][..bytes].copy_from_slice(&source[start..][..bytes]);
            // SAFETY: both arrays are long enough.
            unsafe { copy(source[start..].as_ptr(), got[start + 3..].as_mut_ptr(), bytes) };
            fence();
            assert_eq!(got, expected);
        }
    }
}
