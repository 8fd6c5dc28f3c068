//! Shadow memory, and the times that its stamps hold.
//!
//! Each launch gets later times than all before it, so old stamps do no harm and nothing is cleared. When the
//! times run out, a new *generation* starts with fresh memory.

use std::cell::Cell;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::check::{CheckHeader, PLANES, Shadow, Shadows, TIME_SHIFT};
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, ensure, error};
use memmap2::{MmapOptions, MmapRaw};

/// Stamps are compared as signed numbers.
const TIME_BITS: u32 = 63 - TIME_SHIFT;
/// A launch takes no more times than this allows, unless its groups would then count too few barriers.
const LAUNCH_BITS: u32 = 36;
const EPOCH_BITS: std::ops::RangeInclusive<u32> = 10..=26;

/// Keeps the planes out of each other's cache sets.
const STAGGER: u64 = 7 * 64;

#[derive(Clone, Copy)]
pub struct Times {
    /// With only its first stamp and its masks.
    pub header: CheckHeader,
    pub generation: u64,
}

impl Times {
    pub fn reserve(launch: &LaunchHeader, shadows: Shadows, kernel: &str) -> Result<Self> {
        /// The generation, and the first time that is free.
        static NEXT: Mutex<(u64, u64)> = Mutex::new((0, 1));
        let groups = launch.num_groups.into_iter().fold(1, u64::saturating_mul);
        let room = LAUNCH_BITS
            .saturating_sub(groups.ilog2() + 1)
            .clamp(*EPOCH_BITS.start(), *EPOCH_BITS.end());
        let (bits, sub_bits) = match (shadows.has_barriers, shadows.has_sub_group_barriers) {
            (false, false) => (0, 0),
            (true, false) => (room, 0),
            (false, true) => (room, room),
            (true, true) => (room, room / 2),
        };
        ensure!(
            groups < 1 << (TIME_BITS - 1 - bits),
            CL_OUT_OF_RESOURCES,
            "kernel '{kernel}' has too many groups to be checked for races; use --check=bounds"
        );
        let (span, mut next) = (groups << bits, NEXT.lock());
        if next.1.next_multiple_of(1 << bits) + span >= 1 << TIME_BITS {
            *next = (next.0 + 1, 1);
        }
        let first = next.1.next_multiple_of(1 << bits);
        next.1 = first + span;
        let from = |bit: u32| u64::MAX << (TIME_SHIFT + bit);
        let header = CheckHeader {
            first_stamp: first << TIME_SHIFT,
            group_mask: from(bits),
            epoch_mask: from(sub_bits) & !from(bits),
            sub_epoch_mask: from(0) & !from(sub_bits),
            ..CheckHeader::default()
        };
        Ok(Self { header, generation: next.0 })
    }
}

/// Most of it is never touched, and so takes no memory.
pub struct Planes {
    memory: MmapRaw,
    generation: u64,
}

thread_local! {
    static LOCAL: Cell<Option<Planes>> = const { Cell::new(None) };
}

impl Planes {
    /// For the positions below `end`.
    pub fn new(end: u64, generation: u64, spare: Option<Self>) -> Result<Self> {
        let bytes = (end.next_power_of_two() * 8 + STAGGER) * PLANES;
        if let Some(spare) =
            spare.filter(|it| it.generation == generation && it.memory.len() as u64 >= bytes)
        {
            return Ok(spare);
        }
        let memory = MmapOptions::new().len(bytes as usize).no_reserve_swap().map_anon().map_err(
            |cause| {
                error!(
                    CL_OUT_OF_RESOURCES,
                    "no room for shadow memory ({cause}); use --check=bounds"
                )
            },
        )?;
        _ = memory.advise(memmap2::Advice::DontDump);
        Ok(Self { memory: memory.into(), generation })
    }

    /// Lends the thread's planes for local memory.
    pub fn with_local<R>(end: u64, generation: u64, run: impl FnOnce(&Self) -> R) -> Result<R> {
        let planes = Self::new(end, generation, LOCAL.try_with(Cell::take).ok().flatten())?;
        let result = run(&planes);
        _ = LOCAL.try_with(|kept| kept.set(Some(planes)));
        Ok(result)
    }

    pub fn shadow(&self) -> Shadow {
        let stamps = self.memory.as_mut_ptr() as u64;
        Shadow { stamps, same_stamps: stamps, pitch: self.memory.len() as u64 / PLANES }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_launches_of_a_generation_share_a_time() {
        let launch = LaunchHeader { num_groups: [1 << 15, 1 << 15, 1], ..LaunchHeader::default() };
        let shadows = Shadows { has_barriers: true, ..Shadows::default() };
        let all: Vec<_> = (0..10).map(|_| Times::reserve(&launch, shadows, "k").unwrap()).collect();
        for [earlier, later] in all.array_windows() {
            let end =
                earlier.header.first_stamp + (1 << 30) * earlier.header.group_mask.wrapping_neg();
            assert!(end <= i64::MAX as u64);
            assert!(later.generation > earlier.generation || later.header.first_stamp >= end);
        }
        assert!(all[9].generation > all[0].generation);
    }
}
