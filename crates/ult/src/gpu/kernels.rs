//! The kernels that the mock GPU can run. Their machine code is their name.

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::nvidia::NvidiaCode;
use ferrule_binary::code::{Body, Code, Target, Variant};
use ferrule_binary::container::CodeKey;
use ferrule_binary::printf::{HEADER_WORDS, Tag};
use ferrule_binary::program::Module;
use ferrule_hw::HOPPER;
use ferrule_hw::qmd::Qmd;
use zerocopy::{FromBytes, IntoBytes};

use super::unified::{BadAddress, Space};

pub fn source() -> String {
    [crate::traffic::SOURCE, SOURCE].concat()
}

const SOURCE: &str = "
    kernel void speak(ulong number) { printf(\">%lu\\n\", number); }
    kernel void advance_with_stack(global uint* state, uint factor, uint term) {
        advance(state, factor, term);
    }
    kernel void await_flag(volatile global uint* flag) { while (*flag == 0) {} }";

const NAME_BYTES: usize = 32;

/// The mock's code for a module built from [`source`].
pub fn codes(module: &Module) -> Vec<(CodeKey, Code)> {
    let kernels = module.kernels.iter().enumerate();
    let variants = kernels.flat_map(|kernel| [false, true].map(|narrow| (kernel, narrow)));
    variants
        .map(|((kernel, info), narrow)| {
            let variant = Variant { narrow, ..Variant::default() };
            let body = Body::Nvidia(NvidiaCode {
                image: format!("{:NAME_BYTES$}", info.name).into(),
                instruction_bytes: NAME_BYTES as u32,
                registers: 16,
                stack_bytes: if info.name == "advance_with_stack" { 2000 } else { 0 },
                ..NvidiaCode::default()
            });
            let target = Target::Nvidia { sm: HOPPER.sm };
            (CodeKey { kernel, target, variant: variant.clone() }, Code { assumes: variant, body })
        })
        .collect()
}

#[derive(Eq, PartialEq)]
pub(super) enum Progress {
    Running,
    Done,
}

pub(super) fn run(space: &Space, qmd: &Qmd, block: &[u8]) -> Result<Progress, BadAddress> {
    let (header, arguments) = LaunchHeader::read_from_prefix(block).expect("a launch block");
    let (pointer, scalars) = u64::read_from_prefix(arguments).expect("a pointer argument");
    match space.read::<u8>(qmd.program_address, NAME_BYTES)?.trim_ascii_end() {
        b"advance" | b"advance_with_stack" => {
            let ([factor, term], _) = <[u32; 2]>::read_from_prefix(scalars).expect("two scalars");
            let first = header.global_offset[0]
                + header.first_group[0] * u64::from(header.enqueued_local_size[0]);
            let (address, count) =
                (pointer + 4 * first, qmd.grid_width * qmd.cta_thread_dimension0);
            let mut state = space.read::<u32>(address, count as usize)?;
            state.iter_mut().for_each(|word| *word = word.wrapping_mul(factor).wrapping_add(term));
            space.write(address, state.as_bytes())?;
        }
        b"speak" => {
            let tags = [Tag::KnownText { index: 0 }, Tag::Integers { count: 1 }].map(Tag::encode);
            let record = [4, tags[0], tags[1], pointer];
            space.write(header.printf_buffer, record[0].as_bytes())?;
            space.write(header.printf_buffer + 8 * HEADER_WORDS as u64, record.as_bytes())?;
        }
        b"await_flag" if space.read::<u32>(pointer, 1)? == [0] => return Ok(Progress::Running),
        b"await_flag" => {}
        code => panic!("the mock GPU cannot run {code:x?}"),
    }
    Ok(Progress::Done)
}
