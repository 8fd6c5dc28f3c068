//! What the driver must know of a SPIR-V module before the compiler sees it.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ops::RangeInclusive;

use crate::include::MAX_SOURCE_BYTES;

/// The versions 1.x that the compiler reads.
pub const MINOR_VERSIONS: RangeInclusive<u32> = 0..=6;

/// The extended instruction sets that the compiler reads.
pub const INSTRUCTION_SETS: &[&CStr] = &[c"OpenCL.std", c"OpenCL.DebugInfo.100"];

/// The extensions that the compiler reads.
pub const EXTENSIONS: &[&CStr] = &[
    c"SPV_EXT_optnone",
    c"SPV_EXT_shader_atomic_float_add",
    c"SPV_EXT_shader_atomic_float_min_max",
    c"SPV_INTEL_bfloat16_conversion",
    c"SPV_INTEL_subgroups",
    c"SPV_KHR_bit_instructions",
    c"SPV_KHR_expect_assume",
    c"SPV_KHR_integer_dot_product",
    c"SPV_KHR_linkonce_odr",
    c"SPV_KHR_no_integer_wrap_decoration",
    c"SPV_KHR_non_semantic_info",
    c"SPV_KHR_shader_clock",
    c"SPV_KHR_subgroup_rotate",
    c"SPV_KHR_uniform_group_instructions",
];

/// The capabilities that the compiler reads.
#[rustfmt::skip]
pub const CAPABILITIES: &[u32] = &[
    4, 5, 6, 38,                 // Addresses, Linkage, Kernel, GenericPointer
    7, 8, 9, 10,                 // Vector16, Float16Buffer, Float16, Float64
    39, 22, 11, 12,              // Int8, Int16, Int64, Int64Atomics
    13, 14, 20,                  // ImageBasic, ImageReadWrite, LiteralSampler
    43, 44, 46, 47,              // Sampled1D, Image1D, SampledBuffer, ImageBuffer
    18, 58, 71,                  // Groups, SubgroupDispatch, UniformDecoration
    61, 62, 63, 64, 65, 66, 67,  // GroupNonUniform, and its Vote to Clustered
    6026,                        // GroupNonUniformRotateKHR
    5568, 5569, 5570,            // Subgroup{Shuffle,BufferBlockIO,ImageBlockIO}INTEL
    6033, 6034, 5612, 5613,      // AtomicFloat{32,64}AddEXT, AtomicFloat{32,64}MinMaxEXT
    6016, 6017, 6018, 6019,      // DotProductInput{All,4x8Bit,4x8BitPacked}, DotProduct
    5055, 5629, 6025, 6094,      // ShaderClockKHR, ExpectAssumeKHR, BitInstructions, OptNoneEXT
    15, 17, 6115, 6400,          // ImageMipmap, Pipes, BFloat16ConversionINTEL, GroupUniformArithmeticKHR
];

pub const DEVICE_ENQUEUE: u32 = 19;

/// Capabilities that no device lists, but that producers declare unasked. They add hints, ask for what is
/// always done, or are read only as far as those producers use them.
#[rustfmt::skip]
pub const TOLERATED_CAPABILITIES: &[u32] = &[
    5910, 5837, 6029,            // MemoryAccessAliasingINTEL, FPFastMathModeINTEL, FloatControls2
    4464, 4466, 4467,            // DenormPreserve, SignedZeroInfNanPreserve, RoundingModeRTE
    5886, 6114, 6441, 6460,      // {UnstructuredLoopControls,DebugInfoModule,CacheControls,RegisterLimits}INTEL
    5824, 5888, 5898, 5920,      // FPGA{MemoryAttributes,LoopControls,MemoryAccesses,BufferLocation}INTEL
    5939, 6144, 6220,            // RuntimeAlignedAttributeINTEL, ArithmeticFenceEXT, SubgroupBufferPrefetchINTEL
    6146, 6187,                  // GlobalVariable{Decorations,HostAccess}INTEL
    5844, 5935, 6141,            // {ArbitraryPrecisionIntegers,USMStorageClasses,SplitBarrier}INTEL
];

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_DECORATE: u32 = 71;
const DECORATION_SPEC_ID: u32 = 1;

/// A module's words, which may be stored in either byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>, String> {
    if bytes.len() as u64 > MAX_SOURCE_BYTES {
        return Err(format!("the module is larger than {} MiB", MAX_SOURCE_BYTES >> 20));
    }
    let (chunks, rest) = bytes.as_chunks();
    let read = match chunks.first().filter(|_| rest.is_empty() && chunks.len() >= HEADER_WORDS) {
        Some(&first) if first == MAGIC.to_le_bytes() => u32::from_le_bytes,
        Some(&first) if first == MAGIC.to_be_bytes() => u32::from_be_bytes,
        _ => return Err("this is not a SPIR-V module".into()),
    };
    let words: Vec<_> = chunks.iter().copied().map(read).collect();
    let (major, minor) = version(&words);
    if major != 1 || !MINOR_VERSIONS.contains(&minor) {
        return Err(format!(
            "SPIR-V {major}.{minor} is not among 1.0 to 1.{}",
            MINOR_VERSIONS.end()
        ));
    }
    Ok(words)
}

/// The major and minor version in a module's [`words`].
pub fn version(words: &[u32]) -> (u32, u32) {
    (words[1] >> 16, words[1] >> 8 & 0xff)
}

pub struct RawInstruction<'a> {
    /// The index of its first word in the module.
    pub position: usize,
    pub opcode: u32,
    pub operands: &'a [u32],
}

/// Splits a module's [`words`], which its instructions must fill exactly.
pub fn instructions(words: &[u32]) -> Result<Vec<RawInstruction<'_>>, String> {
    let mut found = Vec::new();
    let mut position = HEADER_WORDS;
    while let Some(first) = words.get(position) {
        let (opcode, end) = (first & 0xffff, position + (first >> 16) as usize);
        let operands = words.get(position + 1..end).ok_or_else(|| {
            format!("the instruction at word {position} (opcode {opcode}) has a wrong length")
        })?;
        found.push(RawInstruction { position, opcode, operands });
        position = end;
    }
    Ok(found)
}

#[derive(Debug, Default)]
pub struct Outline {
    spec_constant_sizes: HashMap<u32, usize>,
}

impl Outline {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let (mut spec_ids, mut type_sizes) = (HashMap::new(), HashMap::new());
        let mut outline = Self::default();
        for RawInstruction { opcode, operands, .. } in instructions(&words(bytes)?)? {
            match (opcode, operands) {
                (OP_DECORATE, &[target, DECORATION_SPEC_ID, id]) => _ = spec_ids.insert(target, id),
                (OP_TYPE_BOOL, &[ty]) => _ = type_sizes.insert(ty, 1),
                (OP_TYPE_INT | OP_TYPE_FLOAT, &[ty, bits @ ..=64, ..]) => {
                    type_sizes.insert(ty, bits as usize / 8);
                }
                (OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT, &[ty, result, ..]) => {
                    outline
                        .spec_constant_sizes
                        .extend(spec_ids.get(&result).copied().zip(type_sizes.get(&ty).copied()));
                }
                _ => {}
            }
        }
        Ok(outline)
    }

    pub fn spec_constant_size(&self, id: u32) -> Option<usize> {
        self.spec_constant_sizes.get(&id).copied()
    }
}
