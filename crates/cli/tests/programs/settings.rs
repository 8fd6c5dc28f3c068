//! The settings for programs that users cannot edit.

use ferrule_client::sys::CL_DEVICE_NAME;
use ferrule_client::{Context, Device, Kind};

use crate::again::{self, is_again};

const SOURCE: &str = "
kernel void plain(global int* out) { out[0] = ADDED; out[1] = sub_group_reduce_add(1); }
__attribute__((intel_reqd_sub_group_size(4)))
kernel void required(global int* out) { out[2] = sub_group_reduce_add(1); }";

#[test]
fn settings_add_options_and_change_the_name_the_type_and_the_sub_groups() {
    if !is_again() {
        again::run(
            &[],
            &[
                ("FERRULE_GPU", "0"),
                ("FERRULE_BUILD_OPTIONS", "-DADDED=7"),
                ("FERRULE_DEVICE_NAME", "Another name"),
                ("FERRULE_DEVICE_TYPE", "gpu"),
                ("FERRULE_CPU_SUB_GROUPS", "32"),
            ],
        );
        return;
    }
    let context = Context::new(Device::first(Kind::Gpu).unwrap()).unwrap();
    assert_eq!(context.device.text(CL_DEVICE_NAME).unwrap(), "Another name");
    let (queue, out) = (context.queue(0).unwrap(), context.allocate::<i32>(3).unwrap());
    let program = context.build(SOURCE, "-cl-std=CL3.0").unwrap();
    for name in ["plain", "required"] {
        queue.launch(&program.kernel(name, &[&out]).unwrap(), &[64], &[64]).unwrap();
    }
    assert_eq!(queue.read(&out).unwrap(), [7, 32, 4]);
}
