//! Pipes: no packet is lost, doubled or read before it is written.

use std::ptr::null;

use ferrule_ult::api::*;
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::try_create;

const SOURCE: &str = "
    kernel void put(write_only pipe int out, global int* results, int first) {
        int value = first + get_global_id(0);
        results[get_global_id(0)] = write_pipe(out, &value) == 0 ? value : -1;
    }
    kernel void get(read_only pipe int in, global int* results) {
        int value;
        results[get_global_id(0)] = read_pipe(in, &value) == 0 ? value : -1;
    }
    kernel void put_runs(write_only pipe int out) {
        int value = get_global_id(0);
        reserve_id_t run = work_group_reserve_write_pipe(out, get_local_size(0));
        if (!is_valid_reserve_id(run)) return;
        write_pipe(out, run, get_local_id(0), &value);
        work_group_commit_write_pipe(out, run);
    }
    kernel void get_runs(read_only pipe int in, global int* results) {
        reserve_id_t run = sub_group_reserve_read_pipe(in, get_sub_group_size());
        read_pipe(in, run, get_sub_group_local_id(), results + get_global_id(0));
        sub_group_commit_read_pipe(in, run);
    }
    kernel void count(read_only pipe int in, global int* results) {
        results[0] = get_pipe_num_packets(in), results[1] = get_pipe_max_packets(in);
    }";

fn pipe(rig: &Rig, capacity: u32) -> Owned<cl_mem> {
    Owned(
        try_create!(clCreatePipe(rig.context.0, 0, 4, capacity, null())).unwrap(),
        clReleaseMemObject,
    )
}

fn moved(mut values: Vec<i32>) -> Vec<i32> {
    values.retain(|&value| value >= 0);
    values.sort_unstable();
    values
}

#[test]
fn a_full_pipe_refuses_packets_and_an_empty_one_gives_none_as_the_ring_wraps() {
    Rig::each(|rig| {
        let (program, pipe) = (rig.build(SOURCE, "-cl-std=CL3.0"), pipe(rig, 1000));
        let (mut written, mut read) = (Vec::new(), Vec::new());
        for (round, (puts, gets, left)) in
            (0..).zip([(700, 300, 400), (900, 650, 350), (10, 2000, 0)])
        {
            let (sent, received, counts) =
                (rig.zeros::<i32>(puts), rig.zeros::<i32>(gets), rig.zeros::<i32>(2));
            rig.launch(&program.kernel("put", &[&pipe, &sent, &(round * 1000_i32)]), &[puts], &[]);
            rig.launch(&program.kernel("get", &[&pipe, &received]), &[gets], &[]);
            rig.launch(&program.kernel("count", &[&pipe, &counts]), &[1], &[]);
            assert_eq!(rig.read(&counts), [left, 1000]);
            written.extend(rig.read(&sent));
            read.extend(rig.read(&received));
        }
        assert_eq!(moved(written.clone()).len(), 1310);
        assert_eq!(moved(written), moved(read));
    });
}

#[test]
fn a_groups_reservation_keeps_its_packets_in_order() {
    Rig::each(|rig| {
        let (program, pipe, results) =
            (rig.build(SOURCE, "-cl-std=CL2.0"), pipe(rig, 4096), rig.zeros::<i32>(4096));
        rig.launch(&program.kernel("put_runs", &[&pipe]), &[4096], &[64]);
        rig.launch(&program.kernel("get_runs", &[&pipe, &results]), &[4096], &[64]);
        let results = rig.read(&results);
        assert!(results.chunks(8).all(|run| run.iter().copied().eq(run[0]..run[0] + 8)));
        assert!(moved(results).into_iter().eq(0..4096));
    });
}

#[test]
fn a_writer_and_a_reader_on_two_queues_pass_each_packet_once() {
    const COUNT: usize = 1 << 16;
    let writer = Rig::cpu();
    let reader = writer.with_queue(writer.device.0, 0);
    let (program, pipe) = (writer.build(SOURCE, "-cl-std=CL3.0"), pipe(&writer, 777));
    let (sent, received) = (writer.zeros::<i32>(COUNT), writer.zeros::<i32>(COUNT));
    let (put, get) =
        (program.kernel("put", &[&pipe, &sent]), program.kernel("get", &[&pipe, &received]));
    let take = || {
        reader.launch(&get, &[COUNT], &[]);
        moved(reader.read(&received))
    };
    let (mut written, mut read) = (Vec::new(), Vec::new());
    for round in 0..30 {
        put.set(2, &(round * COUNT as i32));
        std::thread::scope(|scope| {
            scope.spawn(|| read.extend(take()));
            writer.launch(&put, &[COUNT], &[]);
            written.extend(moved(writer.read(&sent)));
        });
    }
    read.extend(take());
    assert_eq!(moved(written), moved(read));
}
