//! Samplers.

use std::sync::Arc;

use ferrule_binary::abi::sampler;

use crate::cl::*;
use crate::context::Context;
use crate::object::{Header, Kind};
use crate::{Result, bail, object};

#[repr(C)]
pub struct Sampler {
    header: Header,
    pub context: Arc<Context>,
    pub mode: SamplerMode,
    /// As the application gave them: empty, or with the closing zero.
    pub properties: Vec<u64>,
    bits: u32,
}

object!(Sampler, Sampler, _cl_sampler, CL_INVALID_SAMPLER);

#[derive(Clone, Copy, Debug)]
pub struct SamplerMode {
    pub normalized: u32,
    pub addressing: u32,
    pub filter: u32,
    pub mip_filter: u32,
    /// The least and the greatest level of detail.
    pub lod: [f32; 2],
}

impl Default for SamplerMode {
    fn default() -> Self {
        Self {
            normalized: CL_TRUE,
            addressing: CL_ADDRESS_CLAMP,
            filter: CL_FILTER_NEAREST,
            mip_filter: CL_FILTER_NEAREST,
            lod: [0.0, f32::MAX],
        }
    }
}

impl Sampler {
    pub fn new(
        context: &Arc<Context>,
        mode: SamplerMode,
        properties: Vec<u64>,
    ) -> Result<Arc<Self>> {
        let normalized = match mode.normalized {
            CL_FALSE => 0,
            CL_TRUE => sampler::NORMALIZED_COORDS,
            other => bail!(CL_INVALID_VALUE, "{other} is neither CL_TRUE nor CL_FALSE"),
        };
        let addressing = match mode.addressing {
            CL_ADDRESS_NONE => sampler::ADDRESS_NONE,
            CL_ADDRESS_CLAMP_TO_EDGE => sampler::ADDRESS_CLAMP_TO_EDGE,
            CL_ADDRESS_CLAMP => sampler::ADDRESS_CLAMP,
            CL_ADDRESS_REPEAT => sampler::ADDRESS_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT => sampler::ADDRESS_MIRRORED_REPEAT,
            other => bail!(CL_INVALID_VALUE, "{other:#x} is not an addressing mode"),
        };
        let filter = match mode.filter {
            CL_FILTER_NEAREST => sampler::FILTER_NEAREST,
            CL_FILTER_LINEAR => sampler::FILTER_LINEAR,
            other => bail!(CL_INVALID_VALUE, "{other:#x} is not a filter mode"),
        };
        let mip_filter = match mode.mip_filter {
            CL_FILTER_NEAREST => 0,
            CL_FILTER_LINEAR => sampler::MIP_FILTER_LINEAR,
            other => bail!(CL_INVALID_VALUE, "{other:#x} is not a filter mode"),
        };
        let [least, most] =
            mode.lod.map(|lod| ((lod * sampler::LOD_UNIT as f32) as u32).min(sampler::LOD_MASK));
        let lod =
            least << sampler::LOD_MIN_SHIFT | (sampler::LOD_MASK - most) << sampler::LOD_MAX_SHIFT;
        let (header, bits) =
            (Header::new(Kind::Sampler), normalized | addressing | filter | mip_filter | lod);
        Ok(Arc::new(Self { header, context: context.clone(), mode, properties, bits }))
    }

    /// What a kernel receives.
    pub fn bits(&self) -> u32 {
        self.bits
    }
}
