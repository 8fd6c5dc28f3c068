// test: kernel=four
// check: fcmp uno float
// check: fcmp uno float
// check: br i1
// check: select <2 x i1>

// test: kernel=two
// not: br i1
kernel void four(local float2* s, global float2* g, float2 a, float2 b) {
    s[2] = *g;
    barrier(CLK_LOCAL_MEM_FENCE);
    s[0] = a + b, s[1] = a * b;
    barrier(CLK_LOCAL_MEM_FENCE);
    *g = s[get_local_id(0)];
}

kernel void two(local float2* s, global float2* g, float2 a, float2 b) {
    s[2] = *g;
    barrier(CLK_LOCAL_MEM_FENCE);
    s[0] = a + b;
    barrier(CLK_LOCAL_MEM_FENCE);
    *g = s[get_local_id(0)];
}
