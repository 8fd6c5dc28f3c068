//! Why a call into the kernel module failed.

use std::path::PathBuf;

use nix::errno::Errno;

use super::Release;
use super::abi::values::*;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("cannot open {}: {}", .0.display(), .1.desc())]
    Open(PathBuf, Errno),
    #[error("{0} failed: {1}")]
    Os(&'static str, Errno),
    #[error("the kernel module refused {0} with status {1:#x}")]
    Refused(&'static str, u32),
    #[error(
        "the kernel module is release {0}; only the interfaces of releases {checked:?} were checked",
        checked = Release::CHECKED
    )]
    UncheckedRelease(String),
    #[error("this release of the kernel module has another layout for {0}")]
    OtherLayout(&'static str),
    #[error("its context would not give way between blocks (its preemption mode is {0})")]
    NotPreemptible(u32),
    #[error("the GPU was opened before this process forked")]
    Forked,
}

impl Error {
    pub const OUT_OF_ADDRESSES: Self = Self::Os("reserving GPU addresses", Errno::ENOMEM);

    /// Whether the GPU will do nothing more until it is reset.
    pub fn is_gpu_lost(&self) -> bool {
        matches!(
            self,
            Self::Refused(
                _,
                NV_ERR_GPU_IS_LOST | NV_ERR_GPU_IN_FULLCHIP_RESET | NV_ERR_RESET_REQUIRED
            )
        )
    }

    pub fn is_out_of_memory(&self) -> bool {
        matches!(
            self,
            Self::Os(_, Errno::ENOMEM)
                | Self::Refused(_, NV_ERR_NO_MEMORY | NV_ERR_INSUFFICIENT_RESOURCES)
        )
    }
}

pub(super) fn check(call: &'static str, status: u32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::Refused(call, status)) }
}
