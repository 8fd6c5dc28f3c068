//! The table through which the ICD loader calls the driver.

use std::ffi::c_void;

use ferrule_runtime::cl::CL_INVALID_OPERATION;

use crate::ENTRIES;
use crate::entry::Entry;
use crate::slots::SLOTS;

#[repr(C)]
pub struct Table([*const c_void; SLOTS.len()]);

// SAFETY: the table holds addresses of functions and never changes.
unsafe impl Sync for Table {}

pub static TABLE: Table = {
    let mut table = [unsupported as *const c_void; SLOTS.len()];
    let mut slot = 0;
    while slot < SLOTS.len() {
        if let Some(function) = find(SLOTS[slot].as_bytes()) {
            table[slot] = function;
        }
        slot += 1;
    }
    Table(table)
};

/// Fills the remaining slots of extensions that are not offered. It ignores any arguments.
extern "C" fn unsupported() -> i32 {
    CL_INVALID_OPERATION
}

macro_rules! aliases {
    ($($alias:ident = $name:ident,)*) => {
        &[$((stringify!($alias), crate::api::$name as *const c_void)),*]
    };
}

/// Further names of entry points.
const ALIASES: &[Entry] = aliases! {
    clCreateCommandQueueWithPropertiesKHR = clCreateCommandQueueWithProperties,
    clCreateFromGLRenderbuffer = clCreateFromGLBuffer,
    clCreateFromGLTexture2D = clCreateFromGLTexture,
    clCreateFromGLTexture3D = clCreateFromGLTexture,
    clCreateProgramWithILKHR = clCreateProgramWithIL,
    clGetKernelSubGroupInfoKHR = clGetKernelSubGroupInfo,
    clGetKernelSuggestedLocalWorkSizeKHR = clGetKernelSuggestedLocalWorkSize,
};

/// The entry point with this name.
pub const fn find(name: &[u8]) -> Option<*const c_void> {
    match find_in(ENTRIES, name) {
        None => find_in(&[ALIASES], name),
        found => found,
    }
}

const fn find_in(mut modules: &[&[Entry]], name: &[u8]) -> Option<*const c_void> {
    while let [module, later @ ..] = modules {
        let mut entries = *module;
        while let [(candidate, function), rest @ ..] = entries {
            if candidate.len() == name.len() && starts_with(name, candidate.as_bytes()) {
                return Some(*function);
            }
            entries = rest;
        }
        modules = later;
    }
    None
}

const fn starts_with(text: &[u8], start: &[u8]) -> bool {
    let mut index = 0;
    while index < start.len() && text[index] == start[index] {
        index += 1;
    }
    index == start.len()
}
