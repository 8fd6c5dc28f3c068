//! Pricing options.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use anyhow::Result;
use ferrule_client::Local;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/finance": binomial black_scholes monte_carlo);
}

fn binomial(b: &Bench) -> Result<()> {
    let (options, leaves, log_up, p) = (b.pick(7, 2000, 200_000), 255, 0.015f32, 0.497f32);
    let spots = reals(options, 0.7..1.4);
    let (input, out, row) = (b.input(&spots)?, b.output::<f32>(options)?, Local(4 * leaves));
    let price = b.kernel(source!("binomial"), "price", &[&input, &out, &log_up, &p, &row, &row])?;
    b.time_launch(&price, &[options * leaves], &[leaves])?;
    b.check(&out, 100, |i, got| {
        let payoff = |node| {
            f64::from(spots[i]) * (f64::from(log_up) * f64::from(2 * node + 1 - int(leaves))).exp()
                - 1.0
        };
        let mut values: Vec<f64> = (0..int(leaves)).map(|node| payoff(node).max(0.0)).collect();
        while values.len() > 1 {
            values = values
                .windows(2)
                .map(|pair| pair[0] + f64::from(p) * (pair[1] - pair[0]))
                .collect();
        }
        expect_near(i, got, values[0], 1e-4)
    })
}

pub fn black_scholes(b: &Bench) -> Result<()> {
    let (n, rate, volatility) = (b.pick(15_015, 3_000_000, 48_000_000), 0.03, 0.25);
    let [spot, strike, years] = [10.0..100.0, 10.0..100.0, 0.25..8.0].map(|range| reals(n, range));
    let (s, k, t) = (b.input(&spot)?, b.input(&strike)?, b.input(&years)?);
    let (call, put) = (b.output::<f32>(n)?, b.output::<f32>(n)?);
    let (r, v) = (rate as f32, volatility as f32);
    let price = b.kernel(source!("black_scholes"), "price", &[&s, &k, &t, &call, &put, &r, &v])?;
    b.time_launch(&price, &[n], &[])?;

    let prices = |i: usize| {
        let cdf = |x: f64| 0.5 * libm::erfc(-x * FRAC_1_SQRT_2);
        let [s, k, t] = [spot[i], strike[i], years[i]].map(f64::from);
        let (spread, discounted) = (volatility * t.sqrt(), k * (-rate * t).exp());
        let d1 = (s / discounted).ln() / spread + spread / 2.0;
        let call = s * cdf(d1) - discounted * cdf(d1 - spread);
        (call, call - s + discounted)
    };
    b.check_near(&call, 3e-4, |i| prices(i).0)?;
    b.check_near(&put, 3e-4, |i| prices(i).1)
}

fn monte_carlo(b: &Bench) -> Result<()> {
    let (paths, steps, seed) = (b.pick(768, 65_536, 8_388_608), 48u32, fastrand::u32(..));
    let (drift, noise) = (0.001f32, 0.03f32);
    let out = b.output::<f32>(paths)?;
    let simulate =
        b.kernel(source!("monte_carlo"), "simulate", &[&out, &seed, &steps, &drift, &noise])?;
    b.time_launch(&simulate, &[paths], &[128])?;
    b.check(&out, 2000, |path, got| {
        let (mut price, mut sum) = (1.0, 0.0);
        for step in 0..steps {
            let random = (0..10u32).fold([path as u32, step], |[x, y], round| {
                let product = u64::from(x) * 0xd256_d193;
                [
                    (product >> 32) as u32 ^ seed.wrapping_add(round.wrapping_mul(0x9e37_79b9)) ^ y,
                    product as u32,
                ]
            });
            let [u, v] = random.map(|word| (f64::from(word >> 9) + 0.5) / f64::from(1 << 23));
            price *= (f64::from(drift)
                + f64::from(noise) * (-2.0 * u.ln()).sqrt() * (TAU * v).cos())
            .exp();
            sum += price;
        }
        expect_near(path, got, (sum / f64::from(steps) - 1.0).max(0.0), 5e-5)
    })
}
