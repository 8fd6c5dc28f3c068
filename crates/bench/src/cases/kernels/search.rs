//! Searches, graphs and dynamic programming.

use anyhow::Result;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/search": binary_search breadth_first edit_distance floyd_warshall);
}

fn binary_search(b: &Bench) -> Result<()> {
    let (count, n) = (b.pick(5003, 200_003, 4_000_037), b.pick(10_007, 1_000_003, 64_000_031));
    let (mut sorted, wanted) = (bits::<u32>(count), bits::<u32>(n));
    sorted.sort_unstable();
    let (keys, queries, out) = (b.input(&sorted)?, b.input(&wanted)?, b.output::<i32>(n)?);
    let search = b.kernel(
        source!("binary_search"),
        "lower_bound",
        &[&keys, &int(count), &queries, &out, &int(n)],
    )?;
    b.time_launch(&search, &[n], &[256])?;
    b.check_equal(&out, |i| int(sorted.partition_point(|key| *key < wanted[i])))
}

fn breadth_first(b: &Bench) -> Result<()> {
    let n = b.pick(5003, 600_011, 16_000_057);
    let (mut starts, mut edges) = (vec![0], Vec::new());
    for _ in 0..n {
        edges.extend(integers(fastrand::usize(2..11), 0..int(n)));
        starts.push(int(edges.len()));
    }
    let mut expected = vec![-1; n];
    expected[0] = 0;
    let (s, e, levels) = (b.input(&starts)?, b.input(&edges)?, b.state(&expected)?);
    let mut waiting = std::collections::VecDeque::from([0]);
    while let Some(vertex) = waiting.pop_front() {
        for &other in &edges[starts[vertex] as usize..starts[vertex + 1] as usize] {
            if expected[other as usize] < 0 {
                expected[other as usize] = expected[vertex] + 1;
                waiting.push_back(other as usize);
            }
        }
    }
    let depth = expected.iter().copied().fold(0, i32::max);
    let expand = b.kernel(source!("breadth_first"), "expand", &[&s, &e, &levels, &0, &int(n)])?;
    b.time(|| {
        (0..depth).try_for_each(|level| {
            expand.set(3, &level)?;
            b.launch(&expand, &[n], &[256])
        })
    })?;
    b.check_equal(&levels, |i| expected[i])
}

fn edit_distance(b: &Bench) -> Result<()> {
    const N: usize = 128;
    let pairs = b.pick(7, 1000, 100_000);
    let [firsts, seconds] = [(); 2].map(|()| {
        bits::<[u8; N]>(pairs).iter().map(|text| text.map(|letter| letter % 4)).collect::<Vec<_>>()
    });
    let (x, y, out) = (b.input(&firsts)?, b.input(&seconds)?, b.output::<i32>(pairs)?);
    b.time_launch(
        &b.kernel(source!("edit_distance"), "edit_distance", &[&x, &y, &out])?,
        &[pairs * N],
        &[N],
    )?;
    b.check(&out, 100, |pair, got| {
        let mut row: Vec<i32> = (0..=int(N)).collect();
        for letter in firsts[pair] {
            let mut corner = row[0];
            row[0] += 1;
            for (j, other) in seconds[pair].into_iter().enumerate() {
                let best = (corner + i32::from(letter != other)).min(row[j].min(row[j + 1]) + 1);
                corner = std::mem::replace(&mut row[j + 1], best);
            }
        }
        expect_equal(pair, got, row[N])
    })
}

fn floyd_warshall(b: &Bench) -> Result<()> {
    let (n, steps) = (b.pick(48, 512, 8192), b.pick(48, 256, 32));
    let mut paths = integers(n * n, 1..1000);
    let (distances, via) = (b.state(&paths)?, b.output::<u32>(n * n)?);
    let relax = b.kernel(source!("floyd_warshall"), "relax", &[&distances, &via, &int(n)])?;
    b.time(|| {
        (0..steps).try_for_each(|k| {
            relax.set(3, &int(k))?;
            b.launch(&relax, &[n, n], &[16, 16])
        })
    })?;
    for k in 0..steps {
        let onward = paths[k * n..][..n].to_vec();
        for row in paths.chunks_mut(n) {
            let first = row[k];
            row.iter_mut().zip(&onward).for_each(|(path, rest)| *path = (first + rest).min(*path));
        }
    }
    b.check_equal(&distances, |i| paths[i])
}
