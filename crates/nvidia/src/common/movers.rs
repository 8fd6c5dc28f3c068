//! Copies and fills within the GPU, as launches of the kernels in `movers.cl`.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use ferrule_binary::code::Variant;
use ferrule_binary::protocol::{Input, Job};
use ferrule_runtime::compiler::compiler;
use ferrule_runtime::device::{CopyOp, Extent, FillOp, LaunchBlock, Rows};
use ferrule_runtime::program::Executable;
use ferrule_runtime::{Result, error};
use zerocopy::IntoBytes;

use super::kernel::Loader;
use crate::capabilities::capabilities;

const THREADS: u32 = 256;
const ELEMENTS_PER_THREAD: usize = 4;
const PATTERN_ELEMENTS: usize = 8;
/// Elements have 1, 2, 4, 8 or 16 bytes.
const ELEMENT_SIZES: usize = 5;

/// The source has both for each size of element, in this order.
enum Kind {
    Copy,
    Fill,
}

pub struct Movers<L: Loader> {
    executable: OnceLock<Executable>,
    /// In the order of the source.
    programs: [OnceLock<Arc<L::Program>>; 2 * ELEMENT_SIZES],
    loader: Arc<L>,
}

/// The launch that performs one copy or fill.
pub struct Mover<P> {
    pub program: Arc<P>,
    pub groups: [u32; 3],
    pub block: LaunchBlock,
}

/// A failure is not kept, since its cause may pass.
fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

fn build() -> Result<Executable> {
    let input = Input::Source { text: include_bytes!("movers.cl"), headers: Cow::default() };
    let job = Job::Compile { input, options: "", link: true };
    let build = compiler().build(job, &capabilities().language);
    let failure =
        |_| error!(CL_OUT_OF_RESOURCES, "cannot build the kernels that copy: {}", build.log);
    Ok(Executable::new(build.module.map_err(failure)?, Vec::new()))
}

impl<L: Loader> Movers<L> {
    pub fn new(loader: &Arc<L>) -> Self {
        let (executable, programs) = Default::default();
        Self { executable, programs, loader: loader.clone() }
    }

    /// `None` if one grid cannot hold so many rows.
    pub fn copy(&self, op: &CopyOp) -> Result<Option<Mover<L::Program>>> {
        let CopyOp { from, to, extent } = *op;
        let source = [from.address, from.row_pitch as u64, from.slice_pitch as u64];
        let last_arguments = source.each_ref().map(|word| word.as_bytes());
        self.launch(Kind::Copy, element_bytes(&[from, to], extent[0]), to, extent, &last_arguments)
    }

    /// Also `None` if a pattern of more than 8 bytes is not aligned.
    pub fn fill(&self, op: &FillOp) -> Result<Option<Mover<L::Program>>> {
        let element = element_bytes(&[op.to], op.extent[0]);
        let mut pattern = [0; PATTERN_ELEMENTS << (ELEMENT_SIZES - 1)];
        let pattern = &mut pattern[..PATTERN_ELEMENTS * element];
        if pattern.len() < op.pattern.len() {
            return Ok(None);
        }
        pattern.chunks_mut(op.pattern.len()).for_each(|part| part.copy_from_slice(&op.pattern));
        self.launch(Kind::Fill, element, op.to, op.extent, &[pattern])
    }

    fn launch(
        &self,
        kind: Kind,
        element: usize,
        to: Rows,
        extent: Extent,
        last_arguments: &[&[u8]],
    ) -> Result<Option<Mover<L::Program>>> {
        let chip = self.loader.chip();
        let (width, [_, height, depth]) = (extent[0] / element, extent);
        let across = width.div_ceil(ELEMENTS_PER_THREAD).clamp(PATTERN_ELEMENTS, THREADS as usize);
        // Very many rows are shared out over fewer groups.
        let down = height.div_ceil(chip.max_grid[1] as usize).next_power_of_two();
        let down = down.max(THREADS as usize / across.next_power_of_two());
        let local = [(THREADS as usize / down).max(PATTERN_ELEMENTS), down, 1];
        let groups = [width.div_ceil(ELEMENTS_PER_THREAD * local[0]), height.div_ceil(down), depth];
        let fits = (0..3).all(|axis| groups[axis] <= chip.max_grid[axis] as usize);
        if !fits || local[0] * down > THREADS as usize {
            return Ok(None);
        }

        let executable = get_or_make(&self.executable, build)?;
        let index = 2 * element.ilog2() as usize + kind as usize;
        let load = || {
            // For a GPU, quick code is merely code without coarse blocks.
            let variant = Variant { quick: true, ..Variant::default() };
            let code = executable.code(index, &chip.target, &variant)?;
            self.loader.load("a copy or fill", code).map(Arc::new)
        };
        let program = get_or_make(&self.programs[index], load)?.clone();

        let info = &executable.module().kernels[index];
        let mut block = LaunchBlock::zeroed(info.block_size);
        let header = block.header_mut();
        header.local_size = local.map(|size| size as u32);
        header.enqueued_local_size = header.local_size;
        let target = [to.address as usize, to.row_pitch, to.slice_pitch, width, height];
        let arguments =
            target.iter().map(IntoBytes::as_bytes).chain(last_arguments.iter().copied());
        info.args.iter().zip(arguments).for_each(|(arg, bytes)| block.write(arg.offset, bytes));
        Ok(Some(Mover { program, groups: groups.map(|count| count as u32), block }))
    }
}

/// The widest element that suits all these addresses, pitches and widths.
fn element_bytes(sides: &[Rows], width: usize) -> usize {
    let bits = sides
        .iter()
        .fold(width, |bits, rows| bits | rows.address as usize | rows.row_pitch | rows.slice_pitch);
    1 << bits.trailing_zeros().min(ELEMENT_SIZES as u32 - 1)
}
