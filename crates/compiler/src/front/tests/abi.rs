//! `builtins/abi.h` against the Rust structs that it mirrors.

use std::mem::offset_of;

use ferrule_binary::abi::{ImageDescriptor, LaunchHeader, PipeEnd, PipeHeader, sampler};
use ferrule_binary::check::{self, CheckHeader, Shadow, plan};
use ferrule_binary::enqueue::EnqueueRequest;

use crate::front::build_source;

/// OpenCL C that asserts the struct's size, and each field's offset and size.
macro_rules! layout {
    ($name:ident: $($field:ident)*) => {{
        // Without `..`, a field that is added to the struct must be listed here too.
        let $name { $($field),* } = $name::default();
        let name = stringify!($name);
        let mut checks = vec![(format!("sizeof({name})"), size_of::<$name>())];
        $(
            let field = stringify!($field);
            checks.push((format!("__builtin_offsetof({name}, {field})"), offset_of!($name, $field)));
            checks.push((format!("sizeof((({name}*)0)->{field})"), size_of_val(&$field)));
        )*
        checks
    }};
}

fn assert_in_opencl_c(checks: impl IntoIterator<Item = (String, usize)>) {
    let mut source = String::from(include_str!("../../../builtins/abi.h"));
    for (expression, value) in checks {
        source +=
            &format!("_Static_assert({expression} == {value}, \"Rust has another value\");\n");
    }
    if let Err(log) = build_source(&source, "-cl-std=CL3.0") {
        panic!("{log}");
    }
}

#[test]
fn the_structs_have_one_layout_in_both_languages() {
    assert_in_opencl_c(layout!(LaunchHeader: global_offset global_size num_groups first_group
        local_size enqueued_local_size work_dim dynamic_local_bytes globals printf_buffer));
    assert_in_opencl_c(layout!(ImageDescriptor: data row_pitch slice_pitch width height depth
        array_size channel_order channel_type mip_levels unused));
    assert_in_opencl_c(layout!(PipeEnd: available position pending));
    assert_in_opencl_c(layout!(PipeHeader: writing reading packet_size capacity unused));
    assert_in_opencl_c(layout!(EnqueueRequest: queue range waits event literal local_sizes
        kernel_index literal_size wait_count local_count));
    assert_in_opencl_c(layout!(Shadow: stamps same_stamps pitch));
    assert_in_opencl_c(layout!(CheckHeader: of_global of_local first_stamp group_mask epoch_mask
        sub_epoch_mask variables));
}

#[test]
fn the_checkers_constants_are_the_same_in_both_languages() {
    macro_rules! values {
        ($module:ident: $($name:ident)*) => {
            [$((format!("CHECK_{}", stringify!($name)), $module::$name as usize)),*]
        };
    }
    assert_in_opencl_c(values!(check: UNINITIALISED MISALIGNED ITEM_SHIFT TIME_SHIFT));
    assert_in_opencl_c(values!(plan: WRITE READ ATOMIC_WRITE ATOMIC_READ IS_LOCAL NEEDS_ALL
        NEEDS_SOME ATOMICS_INITIALISE ACQUIRES));
}

#[test]
fn a_samplers_bits_are_those_of_opencl_c() {
    let bits = [
        ("NORMALIZED_COORDS_TRUE", sampler::NORMALIZED_COORDS),
        ("ADDRESS_NONE", sampler::ADDRESS_NONE),
        ("ADDRESS_CLAMP_TO_EDGE", sampler::ADDRESS_CLAMP_TO_EDGE),
        ("ADDRESS_CLAMP", sampler::ADDRESS_CLAMP),
        ("ADDRESS_REPEAT", sampler::ADDRESS_REPEAT),
        ("ADDRESS_MIRRORED_REPEAT", sampler::ADDRESS_MIRRORED_REPEAT),
        ("FILTER_NEAREST", sampler::FILTER_NEAREST),
        ("FILTER_LINEAR", sampler::FILTER_LINEAR),
    ];
    assert_in_opencl_c(bits.map(|(name, value)| (format!("CLK_{name}"), value as usize)));
    let own = [
        ("MIP_FILTER_LINEAR", sampler::MIP_FILTER_LINEAR),
        ("LOD_MIN_SHIFT", sampler::LOD_MIN_SHIFT),
        ("LOD_MAX_SHIFT", sampler::LOD_MAX_SHIFT),
        ("LOD_MASK", sampler::LOD_MASK),
        ("LOD_UNIT", sampler::LOD_UNIT),
    ];
    assert_in_opencl_c(own.map(|(name, value)| (format!("SAMPLER_{name}"), value as usize)));
}
