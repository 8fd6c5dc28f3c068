//! Buffers and images.

use std::sync::Arc;

use ferrule_binary::program::ImageType;

use crate::context::Context;
use crate::object;
use crate::object::Header;

#[repr(C)]
pub struct Memory {
    header: Header,
    pub context: Arc<Context>,
    pub flags: u64,
    image: Option<Image>,
}

object!(Memory, Memory, CL_INVALID_MEM_OBJECT);

impl Memory {
    pub fn image(&self) -> Option<&Image> {
        self.image.as_ref()
    }
}

pub struct Image(ImageType);

impl Image {
    pub fn matches(&self, wanted: ImageType) -> bool {
        self.0 == wanted
    }
}
