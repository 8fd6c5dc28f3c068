//! Kernels that enqueue blocks, which only the CPU has.

use ferrule_ult::api::*;
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::{code, query, try_create};

fn default_queue(rig: &Rig) -> Owned<cl_command_queue> {
    let flags =
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
    let properties = [CL_QUEUE_PROPERTIES.into(), flags, 0];
    let queue = try_create!(clCreateCommandQueueWithProperties(
        rig.context.0,
        rig.device.0,
        properties.as_ptr()
    ));
    Owned(queue.unwrap(), clReleaseCommandQueue)
}

/// What one work-item with this body leaves in `out`, or the error of its command.
fn run(helpers: &str, body: &str, options: &str) -> Result<Vec<i32>, i32> {
    let rig = Rig::cpu();
    let (_queue, out) = (default_queue(&rig), rig.zeros::<i32>(4));
    let source = format!(
        "{helpers} kernel void k(global int* out) {{ queue_t q = get_default_queue(); {body} }}"
    );
    let program = rig.build(&source, &format!("-cl-std=CL3.0 {options}"));
    assert_eq!(query!(clGetProgramInfo(program.handle(), CL_PROGRAM_NUM_KERNELS) as usize), 1);
    rig.launch(&program.kernel("k", &[&out]), &[1], &[]);
    match code!(clFinish(rig.queue.0)) {
        CL_SUCCESS => Ok(rig.read(&out)),
        code => Err(code),
    }
}

#[test]
fn blocks_nest_with_their_captures_ranges_and_local_memory() {
    let tree = "void grow(global int* out, int depth) {
        atomic_inc(out);
        if (depth) enqueue_kernel(get_default_queue(), 0, ndrange_1D(3), ^{ grow(out, depth - 1); });
    }";
    let body = "grow(out, 6);
        long16 wide = 5;
        size_t offset[2] = {10, 20}, size[2] = {9, 4}, group[2] = {4, 2};
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_2D(offset, size, group), ^(local void* room) {
            ((local int*)room)[get_local_linear_id()] = get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_add(out + 1, *(local int*)room + wide.sf);
        }, 32u);";
    assert_eq!(run(tree, body, ""), Ok(vec![1093, 4 * (4 * 10 + 4 * 14 + 18) + 36 * 5, 0, 0]));
}

#[test]
fn a_block_waits_for_its_events_and_their_descendants() {
    let body = "clk_event_t gate = create_user_event(), first, marker;
        enqueue_kernel(q, 0, ndrange_1D(1), 1, &gate, &first, ^{
            out[0] = out[0] * 10 + 2;
            enqueue_kernel(q, 0, ndrange_1D(1), ^{ out[0] = out[0] * 10 + 3; });
        });
        enqueue_marker(q, 1, &first, &marker);
        enqueue_kernel(q, 0, ndrange_1D(1), 1, &marker, NULL, ^{ out[0] = out[0] * 10 + 4; });
        enqueue_kernel(q, 0, ndrange_1D(1), ^{ out[0] = 1; set_user_event_status(gate, CL_COMPLETE); });
        release_event(first), release_event(marker);
        out[1] = is_valid_event(gate), out[2] = is_valid_event(marker);";
    assert_eq!(run("", body, ""), Ok(vec![1234, 1, 0, 0]));
}

#[test]
fn work_that_can_never_run_fails_the_command() {
    let body = "clk_event_t gate = create_user_event();
        enqueue_kernel(q, 0, ndrange_1D(1), 1, &gate, NULL, ^{ out[0] = 1; });";
    assert_eq!(run("", body, ""), Err(CL_OUT_OF_RESOURCES));
    assert_eq!(
        run("", &format!("{body} set_user_event_status(gate, -1);"), ""),
        Err(CL_OUT_OF_RESOURCES)
    );
}

#[test]
fn a_refusal_has_its_own_code_only_with_debug_information() {
    let body = "void (^block)(void) = ^{ out[3] = 1; };
        clk_event_t none = CLK_NULL_EVENT;
        queue_t nowhere = CLK_NULL_QUEUE;
        out[0] = enqueue_kernel(nowhere, 0, ndrange_1D(1), block);
        out[1] = enqueue_kernel(q, 0, ndrange_1D(4096, 4096), block);
        out[2] = enqueue_kernel(q, 0, ndrange_1D(1), 1, &none, NULL, block);";
    assert_eq!(run("", body, ""), Ok(vec![-101, -101, -101, 0]));
    assert_eq!(run("", body, "-g"), Ok(vec![-102, -160, -57, 0]));
}

#[test]
fn a_device_has_one_default_queue_which_the_host_cannot_use() {
    let rig = Rig::cpu();
    let (first, second) = (default_queue(&rig), default_queue(&rig));
    assert_eq!(first.0, second.0);
    assert_eq!(code!(clEnqueueBarrier(first.0)), CL_INVALID_COMMAND_QUEUE);
}
