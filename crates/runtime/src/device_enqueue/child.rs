//! Turns a kernel's request into launches.

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::check::Bounds;
use ferrule_binary::enqueue::{BlockRange, status};
use smallvec::SmallVec;
use zerocopy::IntoBytes;

use super::Family;
use crate::Error;
use crate::command::NdRange;
use crate::device::{Launch, LaunchBlock, LocalBytes};
use crate::program::LoadedKernel;

/// A command that a kernel has enqueued. A marker has no pieces.
#[derive(Default)]
pub struct Child {
    pub pieces: SmallVec<[Launch; 1]>,
    /// The pieces point into it.
    literal: Vec<u8>,
}

impl Child {
    /// An error has one of the codes of [`status`].
    pub fn new(
        family: &Family,
        kernel: &LoadedKernel,
        range: &BlockRange,
        literal: &[u8],
        local_sizes: &[u64],
    ) -> Result<Self, Error> {
        let (info, device) = (kernel.info(), family.blocks.device.info());
        let as_range_error =
            |error: Error| Error::new(status::INVALID_NDRANGE, error.reason().to_owned());
        let range = decode(range)
            .ok_or_else(|| Error::new(status::INVALID_NDRANGE, "a range has 1 to 3 dimensions"))?;
        if info.args.len() != 1 + local_sizes.len() || local_sizes.contains(&0) {
            return Err(Error::new(status::INVALID_ARG_SIZE, "each local argument needs a size"));
        }
        let mut child = Self::default();
        if range.is_empty() {
            return Ok(child);
        }
        let local = range.check(device, info, &*kernel.kernel).map_err(as_range_error)?;

        child.literal = vec![0; literal.len() + MAX_ALIGN as usize];
        let start = child.literal.as_ptr().align_offset(MAX_ALIGN as usize);
        child.literal[start..][..literal.len()].copy_from_slice(literal);
        let mut block = LaunchBlock::zeroed(info.block_size);
        block.write(info.args[0].offset, (child.literal[start..].as_ptr() as u64).as_bytes());
        let mut local_bytes = LocalBytes::default();
        for (arg, &size) in info.args[1..].iter().zip(local_sizes) {
            block.place_local(arg, size, device, &mut local_bytes);
        }
        if local_bytes.needed.saturating_add(info.static_local_bytes) > device.local_memory {
            return Err(Error::new(
                status::OUT_OF_RESOURCES,
                "the block needs too much local memory",
            ));
        }
        if device.checks_kernels {
            let sizes = std::iter::once(literal.len() as u64).chain(local_sizes.iter().copied());
            sizes.for_each(|size| block.append_bounds(Bounds { offset: 0, size }));
        }
        *block.header_mut() = range.header(kernel, local, local_bytes.taken);
        let launch = Launch {
            kernel: kernel.kernel.clone(),
            block,
            groups: [1; 3],
            narrow: family.narrow && range.is_narrow(),
            disjoint: false,
            aligned: true,
            blocks: None,
            traced: None,
        };
        launch
            .split(device.max_groups, |piece| child.pieces.push(piece))
            .map_err(as_range_error)?;
        Ok(child)
    }

    /// The room that it takes in a queue.
    pub fn bytes(&self) -> usize {
        let blocks: usize = self.pieces.iter().map(|piece| piece.block.bytes().len()).sum();
        size_of::<Self>() + self.literal.len() + blocks
    }
}

fn decode(range: &BlockRange) -> Option<NdRange> {
    let dimensions = Some(range.dimensions).filter(|count| (1..=3).contains(count))?;
    let used = |values: [u64; 3], rest| {
        [0, 1, 2].map(|axis| if axis < dimensions as usize { values[axis] } else { rest })
    };
    Some(NdRange {
        dimensions,
        offset: used(range.offset, 0),
        global: used(range.global_size, 1),
        local: (range.local_size[0] != 0).then(|| used(range.local_size, 1)),
    })
}
