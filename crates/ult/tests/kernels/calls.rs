//! Helpers that stay functions, since inlining them all would make a kernel huge.

use ferrule_ult::rig::Rig;

use crate::HOT_ITEMS;

const DEPTH: u32 = 14;

/// Takes one of the two calls at each level, so a run is short though there are 2^14 paths.
fn source() -> String {
    let levels = (1..=DEPTH).map(|level| {
        let inner = level - 1;
        format!(
            "uint f{level}(State* s, uint x) {{ return x & 1 ? f{inner}(s, x / 2) * 3 : f{inner}(s, x / 2 + 5) + 1; }}"
        )
    });
    format!(
        "typedef struct {{ global uint* counter; uint seen[2]; }} State;
        uint f0(State* s, uint x) {{ s->seen[x & 1] += x; return ++*s->counter; }}
        {}
        uint own_id() {{ return get_global_id(0); }}
        kernel void k(global uint* out, global uint* counters) {{
            State s = {{counters + own_id(), {{0, 7}}}};
            counters[own_id()] = own_id();
            uint result = f{DEPTH}(&s, own_id());
            out[own_id()] = result + counters[own_id()] * 11 + s.seen[0] + 2 * s.seen[1];
        }}",
        levels.collect::<String>()
    )
}

fn expected(id: u32) -> u32 {
    fn call(level: u32, x: u32, counted: u32, seen: &mut [u32; 2]) -> u32 {
        match level {
            0 => {
                seen[x as usize & 1] += x;
                counted
            }
            _ if x & 1 == 1 => call(level - 1, x / 2, counted, seen).wrapping_mul(3),
            _ => call(level - 1, x / 2 + 5, counted, seen).wrapping_add(1),
        }
    }
    let mut seen = [0, 7];
    call(DEPTH, id, id + 1, &mut seen).wrapping_add((id + 1) * 11 + seen[0] + 2 * seen[1])
}

#[test]
fn given_helpers_that_write_through_a_struct_then_the_kernel_sees_their_stores() {
    // A GPU inlines every helper, so this kernel is too long for one.
    let rig = Rig::cpu();
    let program = rig.try_build(&source(), "").unwrap();
    for items in [100, HOT_ITEMS] {
        let (out, counters) = (rig.zeros::<u32>(items), rig.zeros::<u32>(items));
        rig.launch(&program.kernel("k", &[&out, &counters]), &[items], &[]);
        assert!(rig.read(&out).into_iter().eq((0..items as u32).map(expected)));
    }
}
