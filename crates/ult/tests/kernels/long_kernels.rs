//! With `FERRULE_GPU_SLICE` turned down, a GPU suspends these many times.

use ferrule_ult::long_kernels::LongKernels;
use ferrule_ult::rig::Rig;

#[test]
fn long_kernels_keep_their_state_and_their_order() {
    Rig::each(|rig| {
        // On a GPU, one block, more than it holds at once, and blocks that last for milliseconds.
        let sizes = if rig.is_cpu() { &[(7, 100)][..] } else { &[(1, 40), (6000, 100), (8, 8000)] };
        for &(groups, rounds) in sizes {
            let kernels = LongKernels::new(rig, groups, rounds);
            kernels.values_of_many_types();
            kernels.private_and_local_memory();
            kernels.sub_groups();
            kernels.atomics();
            kernels.order_and_events();
            kernels.small_copies();
            kernels.command_buffers();
        }
    });
}
