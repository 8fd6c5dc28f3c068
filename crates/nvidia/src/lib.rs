//! The NVIDIA Hopper device.

use std::sync::Arc;

use ferrule_kmd::{Clock, Os};
use ferrule_runtime::device::Device;

/// The GPUs that can be offered.
pub fn devices(_os: Arc<dyn Os>, _clock: Arc<dyn Clock>) -> Vec<Arc<dyn Device>> {
    Vec::new()
}
