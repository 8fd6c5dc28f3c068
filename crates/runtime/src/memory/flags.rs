//! The rules for `cl_mem_flags`.

use std::ffi::c_void;

use crate::cl::*;
use crate::{Result, ensure};

const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
const FOR_WRITING: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_HOST_WRITE_ONLY;

pub fn check(flags: u64) -> Result<()> {
    let at_most_one = |group: u64| (flags & group).count_ones() <= 1;
    let valid = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER | CL_MEM_IMMUTABLE_EXT) == 0
        && (flags & CL_MEM_IMMUTABLE_EXT == 0 || flags & FOR_WRITING == 0)
        && at_most_one(KERNEL_ACCESS)
        && at_most_one(HOST_ACCESS)
        && (flags & CL_MEM_USE_HOST_PTR == 0 || at_most_one(HOST_POINTER));
    ensure!(valid, CL_INVALID_VALUE, "{flags:#x} are not valid memory flags");
    Ok(())
}

pub fn check_svm(flags: u64) -> Result<()> {
    check(flags & !(CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS))?;
    let valid = flags & (HOST_ACCESS | HOST_POINTER | CL_MEM_IMMUTABLE_EXT) == 0
        && (flags & CL_MEM_SVM_ATOMICS == 0 || flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0);
    ensure!(valid, CL_INVALID_VALUE, "{flags:#x} are not valid SVM flags");
    Ok(())
}

pub fn check_host_pointer(flags: u64, host: *mut c_void) -> Result<()> {
    ensure!(
        host.is_null() == (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0),
        CL_INVALID_HOST_PTR,
        "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and only with them"
    );
    Ok(())
}

/// For an object that has no parent.
pub fn check_content(flags: u64) -> Result<()> {
    let has_content = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    let valid = flags & CL_MEM_IMMUTABLE_EXT == 0 || has_content;
    ensure!(valid, CL_INVALID_VALUE, "an immutable object needs its content from a host pointer");
    Ok(())
}

pub fn check_pipe(flags: u64) -> Result<u64> {
    const ALL: u64 = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;
    ensure!(flags & !ALL == 0, CL_INVALID_VALUE, "{flags:#x} are not valid flags for a pipe");
    Ok(if flags == 0 { ALL } else { flags })
}

pub fn with_default(flags: u64) -> u64 {
    if flags == 0 { CL_MEM_READ_WRITE } else { flags }
}

/// The flags of an object that is made from another, which can only narrow its access.
pub fn inherit(flags: u64, parent: u64) -> Result<u64> {
    check(flags)?;
    let (kernel, host) = (flags & KERNEL_ACCESS, flags & HOST_ACCESS);
    let (parent_kernel, parent_host) = (parent & KERNEL_ACCESS, parent & HOST_ACCESS);
    let valid = flags & HOST_POINTER == 0
        && (parent & CL_MEM_IMMUTABLE_EXT == 0 || flags & FOR_WRITING == 0)
        && (kernel == 0 || [0, CL_MEM_READ_WRITE, kernel].contains(&parent_kernel))
        && (parent_host == 0 || [0, CL_MEM_HOST_NO_ACCESS, parent_host].contains(&host));
    ensure!(
        valid,
        CL_INVALID_VALUE,
        "the flags {flags:#x} conflict with the parent's, {parent:#x}"
    );
    let own_or = |own, inherited| if own == 0 { inherited } else { own };
    let immutable = (flags | parent) & CL_MEM_IMMUTABLE_EXT;
    let access = own_or(kernel, parent_kernel) | own_or(host, parent_host);
    Ok(if immutable == 0 { access } else { access & !FOR_WRITING | immutable }
        | parent & HOST_POINTER)
}

/// `wanted` is `cl_map_flags`.
pub fn check_host_access(flags: u64, wanted: u64) -> Result<()> {
    if wanted & !CL_MAP_READ != 0 {
        check_mutable(flags)?;
    }
    let forbidden = match flags & HOST_ACCESS {
        CL_MEM_HOST_WRITE_ONLY => CL_MAP_READ,
        CL_MEM_HOST_READ_ONLY => !CL_MAP_READ,
        CL_MEM_HOST_NO_ACCESS => !0,
        _ => 0,
    };
    ensure!(wanted & forbidden == 0, CL_INVALID_OPERATION, "the flags forbid this host access");
    Ok(())
}

pub fn check_mutable(flags: u64) -> Result<()> {
    ensure!(flags & CL_MEM_IMMUTABLE_EXT == 0, CL_INVALID_OPERATION, "the object is immutable");
    Ok(())
}
