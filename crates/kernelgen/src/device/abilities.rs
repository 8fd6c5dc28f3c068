//! What a device offers that not all do.

use anyhow::Result;
use ferrule_client::sys::*;
use ferrule_client::{Context, Kind};
use serde::{Deserialize, Serialize};

const SUB_GROUP_PROBE: &str = "kernel void probe(global uint* ids) {
    ids[get_global_linear_id()] = get_sub_group_id() << 16 | get_sub_group_local_id();
}";

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Abilities {
    /// The floats in a register, which tells the instruction set of a CPU.
    pub vector_width: u32,
    pub halves: bool,
    pub doubles: bool,
    /// Floats are divided, and their square roots taken, with correct rounding.
    pub exact_division: bool,
    pub generic_pointers: bool,
    pub partial_groups: bool,
    pub work_group_functions: bool,
    /// Sub-groups are runs of `sub_group_size` work-items, whatever the group's size.
    pub sub_groups: bool,
    pub sub_group_size: usize,
    /// That holds in two and three dimensions too.
    pub sub_groups_span_rows: bool,
    pub shuffles: bool,
    pub long_atomics: bool,
    pub c11_atomics: bool,
    pub svm: bool,
    pub system_svm: bool,
}

impl Abilities {
    #[cfg(test)]
    pub const ALL: Abilities = Abilities {
        vector_width: 8,
        halves: true,
        doubles: true,
        exact_division: true,
        generic_pointers: true,
        partial_groups: true,
        work_group_functions: true,
        sub_groups: true,
        sub_group_size: 8,
        sub_groups_span_rows: true,
        shuffles: true,
        long_atomics: true,
        c11_atomics: true,
        svm: true,
        system_svm: true,
    };

    pub(super) fn ask(context: &Context) -> Result<Abilities> {
        let device = context.device;
        let is_set = |name| device.value::<cl_bool>(name).is_ok_and(|value| value != 0);
        let has_bit = |name, bit| device.value::<u64>(name).is_ok_and(|bits| bits & bit != 0);
        let size = sub_group_size(context, [100, 1]);
        Ok(Abilities {
            vector_width: device.value(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)?,
            halves: has_bit(CL_DEVICE_HALF_FP_CONFIG, CL_FP_DENORM),
            doubles: device.has_extension("cl_khr_fp64")?,
            exact_division: has_bit(
                CL_DEVICE_SINGLE_FP_CONFIG,
                CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
            ),
            generic_pointers: is_set(CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT),
            partial_groups: is_set(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT),
            work_group_functions: is_set(CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT),
            sub_groups: size.is_some(),
            sub_group_size: size.unwrap_or(1),
            sub_groups_span_rows: sub_group_size(context, [5, 13]) == size,
            shuffles: device.has_extension("cl_khr_subgroup_shuffle")?,
            long_atomics: device.has_extension("cl_khr_int64_extended_atomics")?,
            c11_atomics: has_bit(
                CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES,
                CL_DEVICE_ATOMIC_SCOPE_DEVICE,
            ),
            svm: has_bit(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
            system_svm: device.kind == Kind::Cpu
                && has_bit(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM),
        })
    }

    pub(super) fn build_options(&self) -> &'static str {
        match self.exact_division {
            true => "-cl-std=CL3.0 -w -cl-fp32-correctly-rounded-divide-sqrt",
            false => "-cl-std=CL3.0 -w",
        }
    }
}

/// The specification leaves the making of sub-groups open. This is their size, if a group of this
/// shape is cut into several runs of linear ids.
fn sub_group_size(context: &Context, shape: [usize; 2]) -> Option<usize> {
    let run = || -> Result<Vec<u32>> {
        let (queue, ids) = (context.queue(0)?, context.allocate(shape[0] * shape[1])?);
        let kernel = context.build(SUB_GROUP_PROBE, "-cl-std=CL3.0")?.kernel("probe", &[&ids])?;
        queue.launch(&kernel, &shape, &shape)?;
        queue.read(&ids)
    };
    let ids = run().ok()?;
    let size = ids.iter().position(|id| id >> 16 != 0).filter(|&size| size > 0)?;
    let expected = (0..ids.len()).map(|item| (((item / size) << 16) | (item % size)) as u32);
    expected.eq(ids).then_some(size)
}
