//! Loops of a lone work-item, whose iterations may run ahead in vectors.

use ferrule_ult::rig::Rig;

const ELEMENTS: usize = 200;

/// On each side of the sizes that a chunk may have.
const COUNTS: [u32; 12] = [0, 1, 3, 4, 7, 8, 15, 16, 17, 32, 33, 70];

/// Dear enough to be worth vectors, and exact.
const PREAMBLE: &str = "
    #pragma OPENCL FP_CONTRACT OFF
    float f(float x) {
        #pragma unroll
        for (int i = 0; i < 6; i++) x = x * (1 - x) * 3.5f;
        return x;
    }";

fn f(x: f32) -> f32 {
    (0..6).fold(x, |x, _| x * (1.0 - x) * 3.5)
}

/// `body` and `model` change the array `a` and give `result`. Each count is tried as a constant and as a
/// value that only the run knows.
fn check(body: &str, model: impl Fn(&mut [f32], usize) -> f32) {
    let start: Vec<f32> = (0..ELEMENTS).map(|i| (i * 37 % 101) as f32 / 101.0).collect();
    let rig = Rig::cpu();
    let source = |n: &str| {
        format!(
            "{PREAMBLE}
            kernel void k(global float* a, global float* out, global const uint* count) {{
                const int n = {n};
                float result = 0;
                {body}
                *out = result;
            }}"
        )
    };
    let open = rig.build(&source("*count"), "");
    for n in COUNTS {
        let mut expected = start.clone();
        let result = model(&mut expected, n as usize);
        let known = [16, 33].contains(&n).then(|| rig.build(&source(&n.to_string()), ""));
        for program in known.iter().chain([&open]) {
            let (a, out, count) = (rig.buffer(&start), rig.zeros::<f32>(1), rig.buffer(&[n]));
            rig.launch(&program.kernel("k", &[&a, &out, &count]), &[1], &[1]);
            assert_eq!((rig.read(&out)[0], rig.read(&a)), (result, expected.clone()), "n = {n}");
        }
    }
}

#[test]
fn given_a_sum_under_a_condition_then_it_keeps_its_order() {
    check(
        "for (int i = 0; i < n; i++) if (a[i] < 0.4f) result = result * 0.5f + f(a[i]);",
        |a, n| a[..n].iter().filter(|&&x| x < 0.4).fold(0.0, |sum, &x| sum * 0.5 + f(x)),
    );
}

#[test]
fn given_counters_that_fall_shift_and_move_a_pointer_then_each_ends_with_its_last_value() {
    let body = "
        uint bits = 0xdeadbeef;
        global float* p = a;
        for (int i = 2 * n; i > 0; i -= 2, bits >>= 1, p += 2) if (bits & 1) result += f(*p) * i;
        result += *p + (bits & 255);";
    check(body, |a, n| {
        let bits = |i: usize| 0xdead_beef_u32.checked_shr(i as u32).unwrap_or(0);
        let terms =
            (0..n).filter(|&i| bits(i) & 1 == 1).map(|i| f(a[2 * i]) * (2 * (n - i)) as f32);
        terms.fold(0.0, |sum, x| sum + x) + (a[2 * n] + (bits(n) & 255) as f32)
    });
}

#[test]
fn given_stores_to_other_fields_than_are_read_then_both_are_right() {
    let body = "
        global struct { float x, sum; }* pairs = (global void*)a;
        for (int i = 0; i < n; i++) if (pairs[i].x > 0.3f) pairs[i / 3].sum += f(pairs[i].x);";
    check(body, |a, n| {
        for i in 0..n {
            if a[2 * i] > 0.3 {
                a[i / 3 * 2 + 1] += f(a[2 * i]);
            }
        }
        0.0
    });
}

#[test]
fn given_a_store_that_a_later_iteration_reads_then_it_is_seen() {
    check(
        "for (int i = 0; i < n; i++) result += a[2 * i + 6] = f(a[2 * i]) * f(i / 128.0f);",
        |a, n| {
            (0..n).fold(0.0, |sum, i| {
                a[2 * i + 6] = f(a[2 * i]) * f(i as f32 / 128.0);
                sum + a[2 * i + 6]
            })
        },
    );
}

#[test]
fn given_a_search_in_each_iteration_then_the_hits_are_listed_in_order() {
    let body = "
        float hits[70];
        int found = 0;
        for (int i = 0; i < n; i++) {
            bool is_near = false;
            for (int j = 100; j < 140 && !is_near; j++) is_near = fabs(f(a[j]) - a[i]) < 0.01f;
            if (is_near) hits[found++] = a[i];
        }
        while (found) result = result * 0.5f + hits[--found];";
    check(body, |a, n| {
        let is_near = |x: &&f32| a[100..140].iter().any(|&y| (f(y) - **x).abs() < 0.01);
        a[..n].iter().filter(is_near).rfold(0.0, |sum, x| sum * 0.5 + x)
    });
}

#[test]
fn given_the_best_so_far_then_the_first_of_equals_wins() {
    let body = "
        float best = 2;
        for (int i = 0; i < n; i++) {
            float x = floor(f(a[i]) * 8) / 8;
            if (x < best) best = x, result = i;
        }";
    check(body, |a, n| (0..n).min_by_key(|&i| (f(a[i]) * 8.0).floor() as i32).unwrap_or(0) as f32);
}
