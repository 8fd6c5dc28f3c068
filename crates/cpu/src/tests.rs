//! The pool on real threads, with more of them than most machines have cores.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};

use tempfile::TempDir;

use crate::pool::{Divisible, Pool};
use crate::topology::{self, Topology};

const THREADS: usize = 192;

/// A machine whose physical cores have two threads each, numbered as Linux does: first one of each.
#[derive(Clone, Copy)]
struct Machine {
    nodes: usize,
    caches: usize,
    /// Whether nodes take turns at the numbers, as in some servers with two sockets.
    is_interleaved: bool,
}

const MACHINES: [Machine; 3] = [
    Machine { nodes: 1, caches: 12, is_interleaved: false },
    Machine { nodes: 4, caches: 12, is_interleaved: false },
    Machine { nodes: 2, caches: 2, is_interleaved: true },
];

impl Machine {
    fn part_of(self, core: usize, parts: usize) -> usize {
        let physical = core % (THREADS / 2);
        if self.is_interleaved { physical % parts } else { physical * parts / (THREADS / 2) }
    }

    fn describe(self) -> TempDir {
        let system = tempfile::tempdir().unwrap();
        let write = |path: String, text: String| {
            let path = system.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text + "\n").unwrap();
        };
        let with = |core: usize, parts: usize| {
            let is_near = |&it: &usize| self.part_of(it, parts) == self.part_of(core, parts);
            Vec::from_iter((0..THREADS).filter(is_near).map(|it| it.to_string())).join(",")
        };
        write("node/online".into(), format!("0-{}", self.nodes - 1));
        for core in 0..THREADS {
            let (node, folder) = (self.part_of(core, self.nodes), format!("cpu/cpu{core}"));
            write(format!("node/node{node}/cpulist"), with(core, self.nodes));
            write(format!("{folder}/topology/thread_siblings_list"), with(core, THREADS / 2));
            write(format!("{folder}/cache/index3/shared_cpu_list"), with(core, self.caches));
            // The first cache is a large one, as on processors with stacked memory.
            let mebibytes = if self.part_of(core, self.caches) == 0 { 96 } else { 32 };
            write(format!("{folder}/cache/index3/size"), format!("{}K", mebibytes << 10));
        }
        system
    }

    fn topology(self) -> Topology {
        Topology::read(self.describe().path(), &(0..THREADS).collect())
    }
}

/// Gives each thread that asks the next core of a mock machine.
fn mock_core<const TEST: usize>() -> Option<usize> {
    static NEXT: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
    thread_local!(static CORE: std::cell::OnceCell<usize> = const { std::cell::OnceCell::new() });
    Some(CORE.with(|core| *core.get_or_init(|| NEXT[TEST].fetch_add(77, Relaxed) % THREADS)))
}

struct Tally {
    counts: Vec<AtomicU32>,
    claimed_nanos: Option<f32>,
}

impl Divisible for Tally {
    fn units(&self) -> u64 {
        self.counts.len() as u64
    }

    fn run(&self, units: Range<u64>) {
        assert!(!units.is_empty());
        units.for_each(|unit| _ = self.counts[unit as usize].fetch_add(1, Relaxed));
        // Lets the others in, however few cores there are.
        std::thread::yield_now();
    }

    fn nanos_per_unit(&self) -> Option<f32> {
        self.claimed_nanos
    }

    fn record(&self, nanos_per_unit: f32) {
        assert!(nanos_per_unit >= 0.0 && nanos_per_unit.is_finite());
    }
}

#[test]
fn every_unit_runs_once_with_192_workers_and_more_jobs_than_slots() {
    let pool = &Pool::new(THREADS as u32, MACHINES[1].topology(), mock_core::<3>);
    std::thread::scope(|scope| {
        for owner in 0..6 {
            scope.spawn(move || {
                let _attendance = pool.enter();
                for units in [1, 2, 63, 64, 65, 191, 192, 193, 1000, 100_003] {
                    for claimed_nanos in [None, Some(0.0), Some(3.0), Some(1e9)] {
                        let counts = (0..units).map(|_| AtomicU32::new(0)).collect();
                        let tally = Tally { counts, claimed_nanos };
                        pool.run(&tally, owner);
                        assert!(tally.counts.iter().all(|count| count.load(Relaxed) == 1));
                    }
                }
            });
        }
    });
}

/// Notes the core of each unit. No unit ends before all have begun, so none is stolen.
struct FirstTouch {
    cores: Mutex<Vec<usize>>,
    all_begun: Barrier,
    current_core: fn() -> Option<usize>,
}

impl Divisible for FirstTouch {
    fn units(&self) -> u64 {
        THREADS as u64
    }

    fn run(&self, units: Range<u64>) {
        self.cores.lock().unwrap()[units.start as usize] = (self.current_core)().unwrap();
        self.all_begun.wait();
    }

    fn nanos_per_unit(&self) -> Option<f32> {
        None
    }

    fn record(&self, _: f32) {}

    fn units_wait(&self) -> bool {
        true
    }
}

#[test]
fn each_node_cache_and_physical_core_gets_one_stretch_of_the_work() {
    let cores: [fn() -> Option<usize>; 3] = [mock_core::<0>, mock_core::<1>, mock_core::<2>];
    for (machine, current_core) in MACHINES.into_iter().zip(cores) {
        let pool = Pool::new(THREADS as u32, machine.topology(), current_core);
        let (cores, all_begun) = (Mutex::new(vec![0; THREADS]), Barrier::new(THREADS));
        let work = FirstTouch { cores, all_begun, current_core };
        std::thread::scope(|scope| _ = scope.spawn(|| pool.run(&work, 0)));
        let cores = work.cores.into_inner().unwrap();
        for parts in [machine.nodes, machine.caches, THREADS / 2] {
            let same =
                |a: &usize, b: &usize| machine.part_of(*a, parts) == machine.part_of(*b, parts);
            assert_eq!(cores.chunk_by(same).count(), parts);
        }
    }
}

#[test]
fn the_cache_size_is_that_of_the_cores_in_use() {
    let system = MACHINES[1].describe();
    let mebibytes = |cores: Range<usize>, threads| {
        topology::cache_bytes(system.path(), &BTreeSet::from_iter(cores), threads) >> 20
    };
    assert_eq!(mebibytes(0..THREADS, 192), 96 + 11 * 32);
    assert_eq!(mebibytes(0..THREADS, 4), 96);
    assert_eq!(mebibytes(8..10, 2), 32);
    assert_eq!(mebibytes(7..9, 2), 96 + 32);
    assert!(topology::has_several_nodes(system.path()));
    assert_eq!(topology::cache_bytes(Path::new("/nowhere"), &BTreeSet::from([0, 1]), 2), 8 << 20);
}
