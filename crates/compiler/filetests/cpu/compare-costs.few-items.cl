// A range that leaves many lanes idle makes vectors dearer.
// test: local=1 global=9 groups=9
// check: ; not vectorised

// test: local=1 global=4096 groups=4096
// check: ; vectorised
kernel void k(global float* a) {
    global float* row = a + 1000 * get_global_id(0);
    float x = *row;
    *row = ((((x * x + 1) * x + 2) * x + 3) * x + 4) * x + 5;
}
