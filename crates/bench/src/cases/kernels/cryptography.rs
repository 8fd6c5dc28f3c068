//! Hashes and ciphers.

use anyhow::Result;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/cryptography": sha256 table_cipher);
}

fn sha256(b: &Bench) -> Result<()> {
    let n = b.pick(3001, 500_000, 8_000_000);
    let (blocks, constants, start) = (bits::<[u32; 16]>(n), bits::<u32>(64), bits::<[u32; 8]>(1));
    let (input, k, initial) = (b.input(&blocks)?, b.input(&constants)?, b.input(&start)?);
    let digests = b.output::<[u32; 8]>(n)?;
    let compress =
        b.kernel(source!("sha256"), "compress", &[&input, &digests, &k, &initial, &int(n)])?;
    b.time_launch(&compress, &[n], &[128])?;

    let sum = |terms: &[u32]| terms.iter().fold(0u32, |sum, term| sum.wrapping_add(*term));
    let turns = |x: u32, by: &[u32]| by.iter().fold(0, |all, by| all ^ x.rotate_right(*by));
    b.check_equal(&digests, |id| {
        let mut w = blocks[id].to_vec();
        for i in 16..64 {
            let (p, q) = (w[i - 15], w[i - 2]);
            w.push(sum(&[
                w[i - 16],
                turns(p, &[7, 18]) ^ p >> 3,
                w[i - 7],
                turns(q, &[17, 19]) ^ q >> 10,
            ]));
        }
        let state = w.iter().zip(&constants).fold(start[0], |[a, b, c, d, e, f, g, h], (w, k)| {
            let t1 = sum(&[h, turns(e, &[6, 11, 25]), e & f | !e & g, *k, *w]);
            [
                sum(&[t1, turns(a, &[2, 13, 22]), a & b | a & c | b & c]),
                a,
                b,
                c,
                sum(&[d, t1]),
                e,
                f,
                g,
            ]
        });
        std::array::from_fn(|i| state[i].wrapping_add(start[0][i]))
    })
}

fn table_cipher(b: &Bench) -> Result<()> {
    let n = b.pick(3001, 500_009, 32_000_011);
    let (blocks, table, keys) = (bits::<[u32; 4]>(n), bits::<u32>(256), bits::<[u32; 4]>(11));
    let (input, t, k, out) =
        (b.input(&blocks)?, b.input(&table)?, b.input(&keys)?, b.output::<[u32; 4]>(n)?);
    b.time_launch(
        &b.kernel(source!("table_cipher"), "encrypt", &[&input, &out, &t, &k, &int(n)])?,
        &[n],
        &[256],
    )?;
    b.check_equal(&out, |i| {
        keys[1..].iter().fold([0, 1, 2, 3].map(|c| blocks[i][c] ^ keys[0][c]), |state, key| {
            let term = |c: usize, row: usize| {
                table[usize::from(state[(c + row) % 4].to_be_bytes()[row])]
                    .rotate_right(8 * row as u32)
            };
            [0, 1, 2, 3].map(|c| (0..4).fold(key[c], |all, row| all ^ term(c, row)))
        })
    })
}
