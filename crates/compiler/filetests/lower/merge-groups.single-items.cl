// test: local=1 groups=256
// check: ; flat: true

// test: local=1 groups=256 device=avx2 show=report
// check: region 1: vectorised

// test: local=1 groups=4
// not: ; flat: true

// test: local=2 groups=256
// not: ; flat: true
kernel void rows(global const float* in, global float* out) {
    float sum = 0;
    for (int k = get_local_id(0); k < 100; k += get_local_size(0)) sum += in[256 * k + get_group_id(0)];
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[get_group_id(0)] = sum;
}
