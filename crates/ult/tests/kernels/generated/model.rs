//! The state that a generated kernel works on, as the host keeps it.

pub const VARIABLES: usize = 5;
pub const ARRAY: usize = 8;
/// Words in the input buffer: a power of two, and more than any strided index reaches.
pub const INPUT: usize = 1 << 14;
/// Words that each work-item owns in each output buffer.
pub const OWNED: usize = 12;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Status {
    #[default]
    Running,
    Broke,
    Continued,
    Returned,
}

#[derive(Clone, Default)]
pub struct Item {
    pub local: [u32; 2],
    pub global: [u32; 2],
    /// Linear ids in the group and in the range.
    pub l: u32,
    pub g: u32,
    pub variables: [u32; VARIABLES],
    pub array: [u32; ARRAY],
    pub quad: [u32; 4],
    pub record: Record,
    /// The counters of the loops around the current statement, outermost first.
    pub counters: Vec<u32>,
    pub status: Status,
}

#[derive(Clone, Copy, Default)]
pub struct Record {
    pub word: u32,
    pub halves: [u16; 3],
    pub byte: u8,
}

/// All that work-items share.
pub struct World {
    pub input: Vec<u32>,
    pub argument: u32,
    pub group: u32,
    pub group_size: u32,
    pub items: usize,
    pub local: Vec<u32>,
    /// Field by field, and work-item by work-item.
    pub columns: Vec<u32>,
    pub records: Vec<u32>,
    pub totals: [u32; 4],
}

/// A seeded source of choices (SplitMix64).
pub struct Dice(pub u64);

impl Dice {
    pub fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.word() as usize % end
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
