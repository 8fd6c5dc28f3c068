//! Large copies and fills within the GPU, as launches of the kernels in `movers.cl`.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use ferrule_binary::code::Variant;
use ferrule_binary::protocol::{Input, Job};
use ferrule_runtime::compiler::compiler;
use ferrule_runtime::device::{CopyOp, Extent, FillOp, LaunchBlock, Rows};
use ferrule_runtime::program::Executable;
use zerocopy::IntoBytes;

use super::launch::Launch;
use super::program::Program;
use crate::capabilities::capabilities;
use crate::channel::copies::byte_count;
use crate::transfer::Transfers;

/// Below this a copy engine is as quick, and needs no compiler.
const LEAST_BYTES: usize = 512 << 10;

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

pub struct Movers {
    /// `None` if it could not be built, like each program.
    executable: OnceLock<Option<Executable>>,
    /// In the order of the source.
    programs: [OnceLock<Option<Arc<Program>>>; 2 * ELEMENT_SIZES],
    transfers: Arc<Transfers>,
}

impl Movers {
    pub fn new(transfers: &Arc<Transfers>) -> Self {
        let (executable, programs) = Default::default();
        Self { executable, programs, transfers: transfers.clone() }
    }

    fn executable(&self) -> Option<&Executable> {
        let build = || {
            let input =
                Input::Source { text: include_bytes!("movers.cl"), headers: Cow::default() };
            let job = Job::Compile { input, options: "", link: true };
            let build = compiler().build(job, &capabilities().language);
            let module =
                build.module.inspect_err(|_| tracing::warn!("copies are slow: {}", build.log));
            Some(Executable::new(module.ok()?, Vec::new()))
        };
        self.executable.get_or_init(build).as_ref()
    }

    /// `None` leaves the copy to a copy engine.
    pub fn copy(&self, op: &CopyOp) -> Option<Launch<'static>> {
        let CopyOp { from, to, extent } = *op;
        let source = [from.address, from.row_pitch as u64, from.slice_pitch as u64];
        let last_arguments = source.each_ref().map(|word| word.as_bytes());
        self.launch(Kind::Copy, element_bytes(&[from, to], extent[0]), to, extent, &last_arguments)
    }

    pub fn fill(&self, op: &FillOp) -> Option<Launch<'static>> {
        let element = element_bytes(&[op.to], op.extent[0]);
        let mut pattern = [0; PATTERN_ELEMENTS << (ELEMENT_SIZES - 1)];
        let pattern = pattern
            .get_mut(..PATTERN_ELEMENTS * element)
            .filter(|room| room.len() >= op.pattern.len())?;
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
    ) -> Option<Launch<'static>> {
        let hardware = &self.transfers.connection.hardware;
        let (width, [_, height, depth]) = (extent[0] / element, extent);
        let across = width.div_ceil(ELEMENTS_PER_THREAD).clamp(PATTERN_ELEMENTS, THREADS as usize);
        // Very many rows are shared out over fewer groups.
        let down = height.div_ceil(hardware.generation.max_grid[1] as usize).next_power_of_two();
        let down = down.max(THREADS as usize / across.next_power_of_two());
        let local = [(THREADS as usize / down).max(PATTERN_ELEMENTS), down, 1];
        let groups = [width.div_ceil(ELEMENTS_PER_THREAD * local[0]), height.div_ceil(down), depth];
        let fits = (0..3).all(|axis| groups[axis] <= hardware.generation.max_grid[axis] as usize);
        if byte_count(extent) < LEAST_BYTES || !fits || local[0] * down > THREADS as usize {
            return None;
        }

        let (executable, index) =
            (self.executable()?, 2 * element.ilog2() as usize + kind as usize);
        let load = || {
            // For a GPU, quick code is merely code without coarse blocks.
            let code = executable.code(
                index,
                &hardware.target(),
                &Variant { quick: true, ..Variant::default() },
            );
            let program =
                code.and_then(|code| Program::load(&self.transfers, "a copy or fill", code));
            program
                .inspect_err(|error| tracing::warn!("copies are slow: {error}"))
                .ok()
                .map(Arc::new)
        };
        let program = self.programs[index].get_or_init(load).clone()?;

        let info = &executable.module().kernels[index];
        let mut block = LaunchBlock::zeroed(info.block_size);
        let header = block.header_mut();
        header.local_size = local.map(|size| size as u32);
        header.enqueued_local_size = header.local_size;
        let target = [to.address as usize, to.row_pitch, to.slice_pitch, width, height];
        let arguments =
            target.iter().map(IntoBytes::as_bytes).chain(last_arguments.iter().copied());
        info.args.iter().zip(arguments).for_each(|(arg, bytes)| block.write(arg.offset, bytes));
        Some(Launch::new(program, groups.map(|count| count as u32), Cow::Owned(block)))
    }
}

/// The widest element that suits all these addresses, pitches and widths.
fn element_bytes(sides: &[Rows], width: usize) -> usize {
    let bits = sides
        .iter()
        .fold(width, |bits, rows| bits | rows.address as usize | rows.row_pitch | rows.slice_pitch);
    1 << bits.trailing_zeros().min(ELEMENT_SIZES as u32 - 1)
}
