//! The results that IEEE 754 leaves open are the same in every variant.

use ferrule_ult::rig::Rig;

use crate::HOT_ITEMS;

const QUIET_NAN: u32 = 0x7fc0_0000;
const OWN_NAN: u32 = 0xffc1_2345;
const MINUS_ZERO: u32 = 0x8000_0000;

/// The bits of `expression`, in which `nan` has a payload, `zero` is 0 and `one` is the int 1, from a
/// small launch and a large one.
fn bits(rig: &Rig, expression: &str) -> u32 {
    let source = format!(
        "constant float constants[] = {{NAN, INFINITY}};
        kernel void k(global float* out, global const float* in, int one) {{
            size_t i = get_global_id(0);
            float nan = in[i % 2], zero = in[2 + i % 2], t[8];
            for (int at = 0; at < 8; at++) t[at] = at % 2 ? nan : zero / zero;
            if (one) out[i] = {expression};
        }}"
    );
    let input = rig.buffer(&[OWN_NAN, OWN_NAN, 0, 0]);
    let results = [64, HOT_ITEMS].map(|items| {
        let out = rig.zeros::<u32>(items);
        rig.launch(&rig.build(&source, "").kernel("k", &[&out, &input, &1]), &[items], &[]);
        rig.read(&out)
    });
    assert!(results.iter().flatten().all(|&it| it == results[0][0]), "{expression} varies");
    results[0][0]
}

#[test]
fn given_a_nan_from_arithmetic_then_it_is_the_quiet_one() {
    Rig::each(|rig| {
        for expression in [
            "zero / zero",
            "(one - 1.0f) / (one - 1)",
            "nan * one",
            "nan * -1.0f",
            "zero / zero + nan",
            "sqrt(zero - 1)",
            "exp(nan)",
            "t[(int)zero + 2]",
            "as_float(as_uint(nan + zero) + (uint)zero)",
        ] {
            assert_eq!(bits(rig, expression), QUIET_NAN, "{expression}");
        }
    });
}

#[test]
fn given_a_nan_that_is_only_copied_then_it_keeps_its_bits() {
    Rig::each(|rig| {
        for expression in [
            "nan",
            "zero > 0 ? zero * 3 : nan",
            "t[(int)zero + 3]",
            "((float2)(nan, zero * 3)).yx.y",
        ] {
            assert_eq!(bits(rig, expression), OWN_NAN, "{expression}");
        }
        assert_eq!(bits(rig, "constants[(int)zero]"), 0x7fff_ffff);
    });
}

#[test]
fn given_copied_and_computed_nans_in_one_local_array_then_each_has_its_own_bits() {
    let source = "kernel void k(global float* out, global const float* in) {
        local float s[64 * 6];
        local float* own = s + 6 * get_local_id(0);
        float nan = in[0], x = get_local_id(0) % 2 ? nan : in[1];
        own[0] = x + 1, own[1] = nan, own[2] = x * 3, own[3] = x - 1, own[4] = x * x, own[5] = 1 - x;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = get_local_id(0); i < 64 * 6; i += 64) out[i] = s[i];
    }";
    Rig::each(|rig| {
        let (input, out) = (rig.buffer(&[OWN_NAN, 2f32.to_bits()]), rig.zeros::<u32>(64 * 6));
        rig.launch(&rig.build(source, "").kernel("k", &[&out, &input]), &[64], &[64]);
        let mut pair = [[3.0, 0.0, 6.0, 1.0, 4.0, -1.0].map(f32::to_bits), [QUIET_NAN; 6]];
        pair.iter_mut().for_each(|own| own[1] = OWN_NAN);
        assert_eq!(rig.read(&out), pair.concat().repeat(32));
    });
}

#[test]
fn given_two_zeros_then_fmin_and_fmax_take_the_first_on_a_cpu() {
    let rig = Rig::cpu();
    for function in ["fmin", "fmax"] {
        for (zeros, expected) in [
            ("zero, -zero", 0),
            ("-zero, zero", MINUS_ZERO),
            ("-zero, 0.0f", MINUS_ZERO),
            ("0.0f, -zero", 0),
            ("one - 1.0f, -(one - 1.0f)", 0),
        ] {
            assert_eq!(
                bits(&rig, &format!("{function}({zeros})")),
                expected,
                "{function}({zeros})"
            );
        }
    }
}

#[test]
fn given_no_pragma_then_half_can_be_cast_to_and_written() {
    Rig::each(|rig| assert_eq!(bits(rig, "(half)(zero + 1.0004f) + 0.5h"), 1.5f32.to_bits()));
}

#[test]
fn given_integers_of_128_bits_then_they_divide_and_convert() {
    let expression = "(((unsigned long long)one << 100) + i) / ((long long)(zero + 0x1p80f) + one)";
    // The last bit decides the rounding.
    let inexact = "((long long)one << 90) + ((long long)one << 66) + one";
    Rig::each(|rig| {
        assert_eq!(bits(rig, expression), 1_048_575f32.to_bits());
        assert_eq!(bits(rig, inexact), (((1_i128 << 90) + (1 << 66) + 1) as f32).to_bits());
    });
}
