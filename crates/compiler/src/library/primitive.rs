//! The names of the functions in `builtins/primitives.h`.

use crate::llvm::Module;

pub const LAUNCH: &str = "__ferrule_launch";
pub const LOCAL_ID: [&str; 3] =
    ["__ferrule_local_id_x", "__ferrule_local_id_y", "__ferrule_local_id_z"];
pub const GROUP_ID: [&str; 3] =
    ["__ferrule_group_id_x", "__ferrule_group_id_y", "__ferrule_group_id_z"];
pub const GLOBAL_ID: [&str; 3] =
    ["__ferrule_global_id_x", "__ferrule_global_id_y", "__ferrule_global_id_z"];
pub const BARRIER: &str = "__ferrule_barrier";
pub const FENCE_GROUP: &str = "__ferrule_fence_group";
pub const FENCE_DEVICE: &str = "__ferrule_fence_device";
pub const FENCE_SYSTEM: &str = "__ferrule_fence_system";
pub const IS_LOCAL: &str = "__ferrule_is_local";
pub const IS_PRIVATE: &str = "__ferrule_is_private";
pub const LANE: &str = "__ferrule_lane";
pub const BALLOT: &str = "__ferrule_ballot";
pub const BALLOT_HIGH: &str = "__ferrule_ballot_high";
pub const SHUFFLE: &str = "__ferrule_shuffle";
pub const SUB_GROUP_BARRIER: &str = "__ferrule_sub_group_barrier";
pub const GATHER_LANES: &str = "__ferrule_gather_lanes";
pub const ESTIMATE_RSQRT: &str = "__ferrule_estimate_rsqrt";
pub const CLOCK: &str = "__ferrule_clock";
pub const MARK_ORDER: &str = "__ferrule_mark_order";
pub const MARK_OUTSIDE_IMAGE: &str = "__ferrule_mark_outside_image";

/// The external `local` variable in which the `local` arguments lie.
pub const DYNAMIC_LOCAL: &str = "__ferrule_dynamic_local";

pub const FENCES: [&str; 3] = [FENCE_GROUP, FENCE_DEVICE, FENCE_SYSTEM];
pub const SUB_GROUP: [&str; 4] = [LANE, BALLOT, SHUFFLE, SUB_GROUP_BARRIER];

pub fn any_called(module: &Module, names: &[&str]) -> bool {
    names.iter().any(|name| module.function(name).is_some_and(|function| function.is_used()))
}
