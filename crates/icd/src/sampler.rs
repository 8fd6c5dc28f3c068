//! Samplers.

use std::ffi::c_void;

use ferrule_runtime::bail;
use ferrule_runtime::cl::*;
use ferrule_runtime::context::Context;
use ferrule_runtime::sampler::{Sampler, SamplerMode};

use crate::decode::{property_list, property_pairs};
use crate::handle::{borrow, publish, release, retain};
use crate::info::Reply;

entry!(
    unsafe fn clCreateSampler(
        context: cl_context,
        normalized: cl_bool,
        addressing: u32,
        filter: u32,
    ) -> Result<cl_sampler> {
        // SAFETY: the handle is null or live.
        let context = unsafe { borrow::<Context>(context) }?;
        Sampler::new(
            &context,
            SamplerMode { normalized, addressing, filter, ..SamplerMode::default() },
            Vec::new(),
        )
        .map(publish)
    }

    unsafe fn clCreateSamplerWithProperties(
        context: cl_context,
        properties: *const u64,
    ) -> Result<cl_sampler> {
        // SAFETY: the handle is null or live, and the list null or ended.
        let (context, properties) =
            unsafe { (borrow::<Context>(context)?, property_list(properties)) };
        let mut mode = SamplerMode::default();
        for &[name, value] in property_pairs(properties, CL_INVALID_VALUE)? {
            match (u32::try_from(name), u32::try_from(value)) {
                (Ok(CL_SAMPLER_NORMALIZED_COORDS), Ok(value)) => mode.normalized = value,
                (Ok(CL_SAMPLER_ADDRESSING_MODE), Ok(value)) => mode.addressing = value,
                (Ok(CL_SAMPLER_FILTER_MODE), Ok(value)) => mode.filter = value,
                (Ok(CL_SAMPLER_MIP_FILTER_MODE), Ok(value)) => mode.mip_filter = value,
                (Ok(CL_SAMPLER_LOD_MIN), Ok(bits)) => mode.lod[0] = level_of_detail(bits),
                (Ok(CL_SAMPLER_LOD_MAX), Ok(bits)) => mode.lod[1] = level_of_detail(bits),
                _ => bail!(CL_INVALID_VALUE, "{name:#x} = {value:#x} is not a sampler property"),
            }
        }
        Sampler::new(&context, mode, properties.to_vec()).map(publish)
    }

    unsafe fn clRetainSampler(sampler: cl_sampler) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Sampler>(sampler) }
    }

    unsafe fn clReleaseSampler(sampler: cl_sampler) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { release::<Sampler>(sampler) }.map(drop)
    }

    unsafe fn clGetSamplerInfo(
        sampler: cl_sampler,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (sampler, reply) =
            unsafe { (borrow::<Sampler>(sampler)?, Reply::new(room, value, size)) };
        match query {
            CL_SAMPLER_REFERENCE_COUNT => reply.reference_count(&**sampler),
            CL_SAMPLER_CONTEXT => reply.handle(&*sampler.context),
            CL_SAMPLER_NORMALIZED_COORDS => reply.value::<u32>(sampler.mode.normalized),
            CL_SAMPLER_ADDRESSING_MODE => reply.value::<u32>(sampler.mode.addressing),
            CL_SAMPLER_FILTER_MODE => reply.value::<u32>(sampler.mode.filter),
            CL_SAMPLER_MIP_FILTER_MODE => reply.value::<u32>(sampler.mode.mip_filter),
            CL_SAMPLER_LOD_MIN => reply.value::<f32>(sampler.mode.lod[0]),
            CL_SAMPLER_LOD_MAX => reply.value::<f32>(sampler.mode.lod[1]),
            CL_SAMPLER_PROPERTIES => reply.list(&sampler.properties),
            _ => reply.unknown(query),
        }
    }
);

/// The property is a float in a list of integers. Programs store its bits, or let C convert it; no useful
/// level has the bits of a small integer.
fn level_of_detail(value: u32) -> f32 {
    Some(f32::from_bits(value)).filter(|lod| !lod.is_subnormal()).unwrap_or(value as f32)
}
