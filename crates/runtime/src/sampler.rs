//! Samplers.

use std::sync::Arc;

use crate::context::Context;
use crate::object;
use crate::object::Header;

#[repr(C)]
pub struct Sampler {
    header: Header,
    pub context: Arc<Context>,
    bits: u32,
}

object!(Sampler, Sampler, CL_INVALID_SAMPLER);

impl Sampler {
    pub fn bits(&self) -> u32 {
        self.bits
    }
}
