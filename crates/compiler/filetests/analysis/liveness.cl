// The first load outlives the loop, and the factor is needed only within it.
// test:
// regex: V=%[\w.]+
// check: $(pointer=$V) = load ptr
// check: $(first=$V) = load volatile i32
// check: $(factor=$V) = load volatile i32
// check: live: $pointer, $first, $factor$(=\n)
// check: live: $pointer, $first$(=\n)
// check: store volatile i32 $first
kernel void k(volatile global int* a) {
    int first = *a, factor = *a;
    while (*a * factor > 9) {}
    *a = first;
}
