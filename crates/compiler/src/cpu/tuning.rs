//! Every number that the CPU back end's decisions turn on, with its reason. None affects results.
//!
//! What differs between instruction sets is in their descriptions, in `isa`.

/// Limits that keep build time in proportion to the kernel.
pub mod build_time {
    /// A kernel with more instructions takes too long to build a second way.
    pub const MAX_ALTERNATIVE_LENGTH: u32 = 1500;
    /// The time of LLVM's vectorisers grows with the square of a function's length.
    pub const MAX_SCALAR_OPTIMISED_LENGTH: usize = 2000;
    /// The time of LLVM's code generator grows with the square of a block's length.
    pub const MAX_BLOCK_LENGTH: usize = 2000;
    /// Selects for components that are picked by index: four shuffles of 16. Each of those takes as
    /// long to build as a small kernel, and gains nothing from vectors.
    pub const MAX_COMPONENT_SELECTS: u32 = 1024;
    /// Overlapping regions may hold this many copies of the kernel, and this many instructions more.
    /// Beyond that, coroutines give shorter code.
    pub const MAX_REGION_COPIES: usize = 4;
    pub const MAX_EXTRA_REGION_LENGTH: usize = 2000;
    /// The instructions, counted for each part, that a region may repeat for steps without masks.
    pub const MAX_VERSIONED_LENGTH: u32 = 800;
    /// The instructions that unrolling may add to a kernel to make arrays' indices constant.
    pub const MAX_UNROLLING_GROWTH: u64 = 5000;
    /// The variables that get alias scopes of their own. Each access lists all of them.
    pub const MAX_SEPARATED_VARIABLES: usize = 32;
    /// How far back an index or a tested value is followed, and how many blocks may precede a guard.
    pub const MAX_INDEX_DEPTH: u32 = 12;
    pub const MAX_GUARD_DEPTH: u32 = 8;
    /// The depth of an expression for a loop's iterations, which each launch in quick code evaluates.
    pub const MAX_WORKLOAD_DEPTH: u32 = 4;
    /// The instructions that are visited to estimate how far apart one access's lanes lie.
    pub const MAX_SLOPE_VISITS: u32 = 400;
}

/// Estimates in cycles, for a core that issues four integer or two vector instructions in each.
pub mod cycles {
    /// The iterations that every loop is taken to make. It only has to let loops outweigh the rest.
    pub const LOOP_ITERATIONS: f32 = 8.0;
    /// Deeper loops weigh no more, so that sums keep their precision.
    pub const MAX_LOOP_DEPTH: usize = 8;

    pub const INTEGER: f32 = 0.25;
    pub const FLOAT: f32 = 0.5;
    /// For each register of a vector operation.
    pub const VECTOR: f32 = 0.5;
    pub const SCALAR_ACCESS: f32 = 0.5;
    /// Lower than a locked instruction, since most atomics in hot code are local or deferred.
    pub const SCALAR_ATOMIC: f32 = 2.0;
    /// The latency of a load from the first cache, where other instructions have 1.
    pub const LOAD_LATENCY: u32 = 4;

    /// One scalar access and a broadcast. A store to one address is nearly always guarded, so that a
    /// single lane makes it.
    pub const UNIFORM_ACCESS: f32 = 1.0;
    /// For each lane: moving its address out of a vector, and the access.
    pub const IRREGULAR_LANE: f32 = 2.0;
    /// For each lane: an access whose address needs no vector.
    pub const STRIDED_LANE: f32 = 1.0;
    /// For each lane: an atomic, whose operands pass through the stack.
    pub const ATOMIC_LANE: f32 = 2.5;
    /// For each lane: a call that has no vector form.
    pub const CALL_LANE: f32 = 1.0;
    /// A reduction across the lanes, and one atomic.
    pub const COMBINED_ATOMIC: f32 = 8.0;
    /// Comparing the lanes' addresses with what was guessed, and branching.
    pub const ADDRESS_TEST: f32 = 2.0;
    /// For each register and each round of a transposition.
    pub const SHUFFLE: f32 = 0.75;
    /// For each char or short that is packed into a word or taken out of one.
    pub const PACKING: f32 = 1.5;

    /// How much longer a loop runs when lanes leave it apart: by their ids, and by their data.
    pub const DIVERGENT_LOOP: f32 = 1.25;
    pub const DATA_DEPENDENT_LOOP: f32 = 2.0;
}

/// How far one estimate must be from another before it is believed.
pub mod margin {
    /// Ratios of vector to scalar cost at which the kernel is built both ways. It leans upwards, since
    /// the estimates leave out that vectors overlap their cache misses.
    pub const CLOSE_CALL: std::ops::Range<f32> = 0.5..2.5;
    /// A kernel that is too long to be built both ways gets vectors only below this share of the scalar
    /// cost. They spill far more of its values, and take several times as long to build.
    pub const LONG_VECTOR_CODE: f32 = 0.7;
    /// Narrower vectors must fill their lanes this many times better, since they overlap less.
    pub const FULLER_LANES: f32 = 1.15;
    /// Lanes leave x only for a dimension that costs less than this share of it.
    pub const OTHER_DIMENSION: f32 = 0.65;
    /// A step takes several rows if that costs less than this many times one row, as it hides latency.
    pub const SEVERAL_ROWS: f32 = 1.1;
    /// A part with most lanes off costs this many times its estimate. Scalar code in its place has an
    /// exit that is hard to predict, but without mask registers a load waits for each store that it overlaps.
    pub const MASKED_PART: f32 = 0.6;
    pub const BLENDED_PART: f32 = 2.5;
    /// A tile may cost this many times more than untiled code, as it touches far fewer cache lines.
    pub const TILE_OVER_VECTORS: f32 = 1.5;
    /// Untiled code is taken to cost at most this many times the scalar code that could replace it.
    pub const UNTILED_OVER_SCALAR: f32 = 2.0;
}

/// The shape of a step.
pub mod step {
    /// Narrower vectors do not repay their masks and shuffles.
    pub const MIN_WIDTH: u32 = 4;
    /// Four independent chains cover the latency of most floating-point instructions.
    pub const MAX_PARTS: u32 = 4;
    /// In a row of unknown length, more parts would often be masked off.
    pub const MAX_PARTS_OF_OPEN_ROW: u32 = 2;
    /// A sub-group's shuffles and reductions are long chains, so sub-groups get this many times the parts.
    pub const SUB_GROUP_PARTS_FACTOR: u32 = 2;
    /// The vector instructions in a step that the cache of decoded instructions still holds.
    pub const MAX_LENGTH: u32 = 1800;
    /// Code with no more than this many instructions for each one of its longest chain waits for that
    /// chain and not for the decoder, so its step may be longer.
    pub const CHAIN_BREADTH: u32 = 3;
    pub const MAX_CHAIN_LENGTH: u32 = 3600;
    /// A loop with this many instructions for each register that it keeps can afford to spill them.
    pub const LENGTH_A_SPILL_HIDES_IN: u32 = 24;
    /// The lengths at which code that mostly moves data gets two parts. Shorter code is bound by
    /// memory alone, and longer code has enough to overlap within one part.
    pub const TWO_PART_COPY_LENGTH: std::ops::Range<u32> = 8..100;
    /// The instructions that an access hides. Code that has no more than that mostly moves data.
    pub const HIDDEN_BY_STORE: u32 = 16;
    pub const HIDDEN_BY_LOAD: u32 = 8;
    pub const HIDDEN_BY_GATHER: u32 = 2;
    /// The most lanes that wait for each other in a loop whose length data decides.
    pub const MAX_DATA_DEPENDENT_LANES: u32 = 32;
    /// Lanes a multiple of this apart share a few sets of the first cache, and evict each other.
    pub const CACHE_CONFLICT_STRIDE: i64 = 1024;
    /// A work-item's own vector of this many chars or shorts costs more to take apart than to run whole.
    pub const SHORT_VECTOR_COMPONENTS: u32 = 8;
    /// A region of this many instructions is repeated for up to `MAX_REPEATS` steps in place of a loop,
    /// so that its values can stay in registers between regions.
    pub const TINY_REGION: usize = 24;
    pub const MAX_REPEATS: u32 = 8;
    /// A block this short runs even with all lanes off, since the test would cost as much.
    pub const MAX_UNGUARDED_BLOCK: usize = 6;
    /// Code gets a version without masks if that spares this many masked accesses, since a single one
    /// makes the same test itself, and one for every `LENGTH_A_MASK_REPAYS` instructions.
    pub const MIN_MASKS_SAVED: f32 = 2.0;
    pub const LENGTH_A_MASK_REPAYS: f32 = 24.0;
    /// The unrolling of a loop over lanes that each make an atomic operation.
    pub const ATOMIC_LANES_UNROLLED: u32 = 4;
}

/// How memory is reached.
pub mod access {
    /// The most fields that one access moves as vectors: a register for each.
    pub const MAX_FIELDS: u32 = 16;
    /// Reading the gaps between lanes pays for up to this many fields a lane, or twice those in use.
    pub const MAX_SPARSE_FACTOR: u32 = 4;
    /// The registers of the largest table. With more, permutes are no faster than a gather.
    pub const MAX_TABLE_REGISTERS: u32 = 4;
    /// The registers that are loaded for lanes that probably lie close together.
    pub const NEARBY_REGISTERS: u32 = 2;
    /// A scale that only the launch knows, and whose product is rounded, is taken to be this. Such
    /// code resamples, by a factor near 1 in either direction.
    pub const UNKNOWN_SCALE: f32 = 0.5;
    /// A tile with more rows would leave too few lanes.
    pub const MAX_TILE_ROWS: u32 = 8;
    /// The most bytes that a lane moves at once in a tile: one cache line.
    pub const MAX_TILE_RECORD: u32 = 64;
    /// A longer region gives too much code when it is emitted for each row of a tile.
    pub const MAX_TILED_LENGTH: usize = 150;

    pub const CACHE_LINE: u32 = 64;
    /// A core has few buffers in which stores that bypass the cache are joined into lines.
    pub const MAX_STREAMS: usize = 4;
    /// In a row this long, few of the lines that such stores write are left partly written.
    pub const LONG_ROW: u32 = 1024;
    /// With more iterations, a group may touch so much that what it prefetches is evicted before use.
    pub const MAX_PREFETCHED_ITERATIONS: u64 = 64;
    /// A loop along a work-item's own row is unrolled until it reads this many bytes at a time, which
    /// one load and a transposition serve, but at most `MAX_ROW_UNROLLING` times.
    pub const ROW_RUN_BYTES: u64 = 16;
    pub const MAX_ROW_UNROLLING: u64 = 8;
    /// A longer loop gains too little for the code that this unrolling adds.
    pub const MAX_ROW_LOOP_LENGTH: usize = 40;
}

/// Private memory, and the values that cross barriers.
pub mod private {
    /// The longest chain of instructions that is run again after a barrier to keep a stride known.
    pub const MAX_RECOMPUTED_DEPTH: u32 = 12;
    /// A larger array would only be spilled if its elements became values.
    pub const MAX_PROMOTED_BYTES: u64 = 256;
    /// Arrays that a loop carries may together take this many times the registers. Beyond that they
    /// leave a step one part that waits on itself, where in memory they would allow four.
    pub const MAX_CARRIED_REGISTERS: f32 = 1.5;
    /// A longer `memcpy` to or from a private array stays a call, although that spoils its layout.
    pub const MAX_EXPANDED_COPY_BYTES: u64 = 1024;
    /// A fill gains nothing from wide pieces, so one of a private array takes this many bytes at a time.
    pub const FILL_PIECE_BYTES: u64 = 16;
    /// A copy of more pieces becomes a loop, since in a private array each element is an access.
    pub const MAX_UNROLLED_PIECES: u64 = 2;
}

/// The loops of scalar code that run ahead in vectors.
pub mod ahead {
    /// The most iterations in a chunk. Their values then stay in the first cache.
    pub const MAX_CHUNK: u32 = 32;
    /// A greater bound on a loop's iterations says little of how many it makes.
    pub const MAX_KNOWN_ITERATIONS: u64 = 1 << 16;
    /// With fewer instructions to run ahead, handing their results over costs as much.
    pub const LEAST_LENGTH: usize = 4;
    /// A longer loop takes too long to build three times.
    pub const MAX_LENGTH: usize = 1500;
    /// The most values that are handed over.
    pub const MAX_HANDED: usize = 48;
    /// What a loop carries waits about this long for each iteration.
    pub const LEAST_ORDERED_CYCLES: f32 = 3.0;
    /// The new code must cost less than this share of the old, since its halves overlap less.
    pub const MAX_SHARE: f32 = 0.7;
}

/// Most loops that may wait do not, so such a loop lets others run only after this many iterations.
pub const ITERATIONS_BETWEEN_PAUSES: u32 = 16;

/// A read this near an array's start is taken to be of its first element, which may be a small struct.
pub const FIRST_ELEMENT_BYTES: i64 = 32;
