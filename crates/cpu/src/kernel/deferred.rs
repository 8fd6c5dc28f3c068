//! A thread's tables of [deferred updates](ferrule_binary::code::deferred).

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

use ferrule_binary::code::deferred::{Deferred, ENTRIES, MAX_TABLES, Operation, TAG_BIT, Table};
use ferrule_runtime::device::LaunchBlock;
use ferrule_runtime::{Result, error};
use memmap2::MmapMut;
use zerocopy::{FromBytes, IntoBytes};

/// With more entries in use, a walk over all is faster, since it reaches the buffer in order.
const FEW_ENTRIES: u32 = ENTRIES / 16;

thread_local!(static KEPT: Cell<Option<MmapMut>> = const { Cell::new(None) });

/// `run` gets a block that leads to the thread's tables. [`apply`] must follow before another launch uses them.
pub fn with_tables<R>(
    kinds: &[Deferred],
    block: &LaunchBlock,
    run: impl FnOnce(&LaunchBlock) -> R,
) -> Result<R> {
    let kept = KEPT.try_with(Cell::take).ok().flatten();
    let mut tables = (kept.map_or_else(|| MmapMut::map_anon(MAX_TABLES * size_of::<Table>()), Ok))
        .map_err(|cause| error!(CL_OUT_OF_RESOURCES, "no room to sum atomic updates: {cause}"))?;
    let mut longer = block.clone();
    longer.append(&[tables.as_mut_ptr() as u64]);
    let result = run(&longer);
    // While a thread ends, it has nowhere to keep them.
    match KEPT.try_with(|_| ()) {
        Ok(()) => KEPT.set(Some(tables)),
        Err(_) => empty(&mut tables, kinds, block),
    }
    Ok(result)
}

/// Applies what the thread has summed up for a launch.
pub fn apply(kinds: &[Deferred], block: &LaunchBlock) {
    if let Some(mut tables) = KEPT.try_with(Cell::take).ok().flatten() {
        empty(&mut tables, kinds, block);
        KEPT.set(Some(tables));
    }
}

fn empty(tables: &mut MmapMut, kinds: &[Deferred], block: &LaunchBlock) {
    // SAFETY: the mapping has room for so many, starts on a page, and any bits make a table.
    let tables = unsafe { &mut *tables.as_mut_ptr().cast::<[Table; MAX_TABLES]>() };
    for (Table { entries, used, used_count }, kind) in tables.iter_mut().zip(kinds) {
        let (buffer, _) = u64::read_from_prefix(&block.bytes()[kind.argument as usize..])
            .expect("the argument lies in the block");
        let apply_entry = |index: u32| {
            let (tag, value) = match kind.is_wide {
                true => take::<u64>(entries, index).into(),
                false => take::<u32>(entries, index).map(u64::from).into(),
            };
            if tag != 0 {
                let element = buffer.wrapping_add_signed(((tag as u32 ^ TAG_BIT) as i32).into());
                // SAFETY: the kernel has asked for this update, and its launch has not ended.
                unsafe { update(*kind, element as *mut u8, value) }
            }
        };
        match std::mem::take(used_count) {
            count @ ..=FEW_ENTRIES => used[..count as usize].iter().copied().for_each(apply_entry),
            _ => (0..ENTRIES).for_each(apply_entry),
        }
    }
}

/// Gives an entry's tag and value, and clears it.
fn take<T: Copy + Default + FromBytes + IntoBytes>(entries: &mut [u64], index: u32) -> [T; 2] {
    let entries =
        <[[T; 2]]>::mut_from_bytes(entries.as_mut_bytes()).expect("entries fill the table");
    std::mem::take(&mut entries[index as usize])
}

/// # Safety
/// `element` is an aligned integer of this kind, which others change only by atomics.
unsafe fn update(kind: Deferred, element: *mut u8, value: u64) {
    macro_rules! update_as {
        ($unsigned:ty, $signed:ty) => {{
            // SAFETY: the caller's promise.
            let (unsigned, signed) = unsafe {
                (<$unsigned>::from_ptr(element.cast()), <$signed>::from_ptr(element.cast()))
            };
            match kind.operation {
                Operation::Add => _ = unsigned.fetch_add(value as _, Relaxed),
                Operation::Subtract => _ = unsigned.fetch_sub(value as _, Relaxed),
                Operation::And => _ = unsigned.fetch_and(value as _, Relaxed),
                Operation::Or => _ = unsigned.fetch_or(value as _, Relaxed),
                Operation::Xor => _ = unsigned.fetch_xor(value as _, Relaxed),
                Operation::SignedMax => _ = signed.fetch_max(value as _, Relaxed),
                Operation::SignedMin => _ = signed.fetch_min(value as _, Relaxed),
                Operation::UnsignedMax => _ = unsigned.fetch_max(value as _, Relaxed),
                Operation::UnsignedMin => _ = unsigned.fetch_min(value as _, Relaxed),
            }
        }};
    }
    if kind.is_wide { update_as!(AtomicU64, AtomicI64) } else { update_as!(AtomicU32, AtomicI32) }
}
