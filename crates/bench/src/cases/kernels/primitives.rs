//! The parallel primitives: sorting, scanning, reducing, counting and filtering.

use anyhow::Result;
use ferrule_client::Local;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/primitives": bitonic_sort compaction histogram);
    add!(cases, "kernels/primitives": radix_split reduce scan);
}

fn bitonic_sort(b: &Bench) -> Result<()> {
    let levels = b.pick(11, 18, 24);
    let mut values = bits::<u32>(1 << levels);
    let keys = b.state(&values)?;
    let step = b.build(source!("bitonic_sort"), "")?.kernel("bitonic_step", &[])?;
    b.time(|| {
        for run in 1..=levels {
            for gap in (0..run).rev() {
                step.set_all(&[&keys, &(1u32 << run), &(1u32 << gap)])?;
                b.launch(&step, &[keys.count() / 2], &[])?;
            }
        }
        Ok(())
    })?;
    values.sort_unstable();
    b.check_equal(&keys, |i| values[i])
}

fn compaction(b: &Bench) -> Result<()> {
    let (n, limit) = (b.pick(50_021, 8_000_009, 128_000_003), u32::MAX / 3);
    let mut values = bits::<u32>(n);
    let (input, out, count) = (b.input(&values)?, b.output::<u32>(n)?, b.state(&[0])?);
    let keep = b.kernel(source!("compaction"), "keep", &[&input, &out, &count, &limit, &int(n)])?;
    b.time_launch(&keep, &[n], &[256])?;
    values.retain(|value| *value < limit);
    b.check_equal(&count, |_| int(values.len()))?;
    let mut got = b.queue.read(&out)?;
    got.truncate(values.len());
    got.sort_unstable();
    values.sort_unstable();
    expect_equal(0, got == values, true)
}

fn histogram(b: &Bench) -> Result<()> {
    let n = b.pick(100_003, 16_000_000, 256_000_000);
    // Peaked, like the grey levels of a photo.
    let samples: Vec<u8> = bits::<[u8; 2]>(n).iter().map(|[x, y]| x.midpoint(*y)).collect();
    let mut counts = [0u32; 256];
    let (input, bins) = (b.input(&samples)?, b.state(&counts)?);
    let histogram = b.kernel(source!("histogram"), "histogram", &[&input, &int(n), &bins])?;
    b.time_launch(&histogram, &[n / 32], &[256])?;
    samples.iter().for_each(|&sample| counts[usize::from(sample)] += 1);
    b.check_equal(&bins, |i| counts[i])
}

fn radix_split(b: &Bench) -> Result<()> {
    const GROUP: usize = 256;
    let n = GROUP * b.pick(31, 6000, 250_000);
    let keys = bits::<u32>(n);
    let (input, out) = (b.input(&keys)?, b.output::<u32>(n)?);
    b.time_launch(
        &b.kernel(source!("radix_split"), "sort_blocks", &[&input, &out])?,
        &[n],
        &[GROUP],
    )?;
    b.check(&out, 2000, |i, got| {
        let mut block = keys[i / GROUP * GROUP..][..GROUP].to_vec();
        block.sort_by_key(|key| key % 16);
        expect_equal(i, got, block[i % GROUP])
    })
}

pub fn reduce(b: &Bench) -> Result<()> {
    let (n, lanes) = (b.pick(100_003, 12_000_000, 128_000_000), 256);
    let values = reals(n, 0.0..1.0);
    let mut levels = vec![b.input(&values)?];
    for count in passes(n, 2 * lanes) {
        levels.push(b.output(count)?);
    }
    let reduce = b.kernel(source!("reduce"), "reduce", &[])?;
    b.time(|| {
        levels.windows(2).try_for_each(|pair| {
            let count = pair[0].count();
            reduce.set_all(&[&pair[0], &pair[1], &int(count), &Local(4 * lanes)])?;
            b.launch(&reduce, &[count.div_ceil(2)], &[lanes])
        })
    })?;
    b.check_near(&levels[levels.len() - 1], 2e-6, |_| values.iter().copied().map(f64::from).sum())
}

fn scan(b: &Bench) -> Result<()> {
    let (n, block) = (b.pick(50_021, 5_000_000, 64_000_000), 512);
    let values = bits::<u32>(n);
    let (mut inputs, mut sums) = (vec![b.input(&values)?], Vec::new());
    for count in passes(n, block) {
        sums.push(b.output::<u32>(inputs[inputs.len() - 1].count())?);
        inputs.push(b.output(count)?);
    }
    let program = b.build(source!("scan"), "")?;
    let (scan, add) = (program.kernel("scan_blocks", &[])?, program.kernel("add_offsets", &[])?);
    b.time(|| {
        for (pair, out) in inputs.windows(2).zip(&sums) {
            scan.set_all(&[&pair[0], out, &pair[1], &int(out.count())])?;
            b.launch(&scan, &[out.count().div_ceil(2)], &[block / 2])?;
        }
        sums.windows(2).rev().try_for_each(|pair| {
            add.set_all(&[&pair[0], &pair[1], &int(pair[0].count())])?;
            b.launch(&add, &[pair[0].count()], &[256])
        })
    })?;
    let before =
        |sum: &mut u32, value: &u32| Some(std::mem::replace(sum, sum.wrapping_add(*value)));
    let expected: Vec<u32> = values.iter().scan(0, before).collect();
    b.check_equal(&sums[0], |i| expected[i])
}

/// The counts that are left after each pass that turns `span` elements into one.
fn passes(count: usize, span: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(count), move |&left| (left > 1).then(|| left.div_ceil(span))).skip(1)
}
