// test:
// check: load <2 x i32>
// not: mul <4 x i32>
kernel void k(global int* restrict p, global int4* restrict v) {
    size_t i = get_global_id(0);
    v[i] = v[i] * v[i] + p[2 * i] - p[2 * i + 1];
}
