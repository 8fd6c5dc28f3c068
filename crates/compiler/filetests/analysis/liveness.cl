// The sum outlives the loop. The factor is needed only within it, and the first load not even there.
// test:
// regex: V=%[\w.]+
// check: entry:
// not: live: %
// check: $(pointer=$V) = load ptr
// check: $(first=$V) = load volatile i32
// check: $(sum=$V) = add
// sameln: $first, 77
// check: $(factor=$V) = load volatile i32
// check: live: $pointer, $sum, $factor$(=\n)
// check: live: $pointer, $sum$(=\n)
// nextln: store volatile i32 $sum
kernel void k(volatile global int* a) {
    int sum = *a + 77, factor = *a;
    while (*a * factor > 9) {}
    *a = sum;
}
