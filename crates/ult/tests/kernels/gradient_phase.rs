//! The example's gradient phase, in both modes and for both input types, against the host.

#[path = "../../../../examples/gradient_phase/reference.rs"]
mod reference;

use ferrule_ult::rig::Rig;

const SOURCE: &str = include_str!("../../../../examples/gradient_phase/phase.cl");
const SIZES: [[usize; 2]; 6] =
    [[7, 7], [27, 13], [128, 64], [1920, 1080], [1245, 652], [4160, 3120]];

/// Every pair of the edge values comes first; then values of all magnitudes.
fn gradients(count: usize, bits: u32) -> [Vec<i32>; 2] {
    let (least, most) = (i32::MIN >> (32 - bits), i32::MAX >> (32 - bits));
    let edges = [0, 1, -1, least, most, 255];
    [1, edges.len()].map(|period| {
        let mut state = period as u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 32) as i32 >> (32 - bits + (state >> 24) as u32 % bits)
        };
        (0..count).map(|i| if i < 36 { edges[i / period % 6] } else { random() }).collect()
    })
}

fn check<T: Copy>(element: &str, narrow: fn(i32) -> T, kernel: &str, phase: fn(f64, f64) -> u8) {
    for size @ [width, height] in SIZES {
        let [gx, gy] = gradients(width * height, 8 * size_of::<T>() as u32);
        let expected: Vec<u8> =
            gx.iter().zip(&gy).map(|(&x, &y)| phase(x.into(), y.into())).collect();
        Rig::each(|rig| {
            let [x, y] = [&gx, &gy]
                .map(|all| rig.buffer(&all.iter().map(|&it| narrow(it)).collect::<Vec<_>>()));
            let out = rig.buffer(&expected.iter().map(|right| right ^ 128).collect::<Vec<_>>());
            let program = rig.build(SOURCE, &format!("-D GRADIENT={element}"));
            rig.launch(&program.kernel(kernel, &[&x, &y, &out, &(width as i32)]), &size, &[]);
            for (i, (got, &expected)) in rig.read(&out).into_iter().zip(&expected).enumerate() {
                let (x, y) = (gx[i], gy[i]);
                assert!(
                    reference::agrees(got, expected),
                    "{size:?}, pixel {i} ({x}, {y}): {got}, not {expected}"
                );
            }
        });
    }
}

#[test]
fn unsigned_from_s16() {
    check("short", |value| value as i16, "unsigned_phase", reference::unsigned_phase);
}

#[test]
fn unsigned_from_s32() {
    check("int", |value| value, "unsigned_phase", reference::unsigned_phase);
}

#[test]
fn signed_from_s16() {
    check("short", |value| value as i16, "signed_phase", reference::signed_phase);
}

#[test]
fn signed_from_s32() {
    check("int", |value| value, "signed_phase", reference::signed_phase);
}
