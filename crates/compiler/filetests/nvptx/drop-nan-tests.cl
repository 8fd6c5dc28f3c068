// The sum of a clamped value and a constant cannot be NaN, but the square can.
// test:
// not: fcmp uno
// check: store
// check: fcmp uno
// check: store
kernel void k(global float* sum, global float* square, float x) {
    *sum = (x > 0 ? x : 0) + 1;
    *square = x * x;
}
