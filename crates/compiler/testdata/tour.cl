// A little of everything that SPIR-V can say. Tests compare its results from source and from SPIR-V,
// and mutate its module. It runs in groups of 16; `out` has 16 words for each work-item.
//
// To make tour.spv:
//     clang-15 --target=spir64 -cl-std=CL2.0 -O0 -Xclang -disable-O0-optnone -c -emit-llvm tour.cl
//     llvm-spirv-15 tour.bc

typedef struct {
    char tag;
    float weight;
    short history[3];
} Record;

typedef struct __attribute__((packed)) {
    char pad;
    int4 value;
} Packed;

constant int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
global int offsets[4] = {100, 200, 300, 400};
global int* global last_offset = &offsets[3];

__attribute__((noinline)) static int score(Record record, int place) {
    record.history[place % 3] += record.tag;
    return record.history[0] + 2 * record.history[1] + 3 * record.history[2] + record.weight;
}

static uint collatz_steps(uint n) {
    uint steps = 0;
    for (; n > 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
    return steps;
}

static int pick(long selector, int x) {
    switch (selector) {
        case 0: return x << (x & 63);
        case 1:
        case 0x100000000: return x % 7 - x / -3;
        case 2: return mul_hi(x, 0x7654321) + clz(x);
        default: return abs_diff(x, 9) + add_sat((uchar)x, (uchar)200);
    }
}

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void tour(global uint* out, global const float* in, local int* scratch, int seed) {
    size_t id = get_global_id(0), lane = get_local_id(0);
    local int count;
    float x = in[id];
    float4 v = vload4(get_group_id(0), in);
    out += 16 * id;

    out[0] = primes[id % 8] * seed + *last_offset + offsets[id & 3];
    out[1] = score((Record){(char)id, x, {1, (short)seed, 3}}, id);
    out[2] = collatz_steps(id + 1);
    out[3] = pick(id % 5, seed * id);

    float whole;
    out[4] = as_uint(fract(x, &whole));
    out[5] = as_uint(fmax(sin(x), sqrt(fabs(whole))));
    out[6] = as_uint(dot(v, v.wzyx));
    out[7] = convert_uchar_sat_rtp(x * 40) + any(isgreater(v, (float4)x)) + 2 * isnan(x);
    out[8] = as_uint((float)((double)x / 3));

    if (lane == 0) count = 0;
    scratch[lane] = id * id;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&count, scratch[15 - lane]);
    atomic_cmpxchg(&count, -1, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[9] = count;
    out[10] = work_group_scan_inclusive_add((int)id);
    out[11] = sub_group_reduce_max((uint)lane) - get_sub_group_local_id();

    Packed packed[2] = {{1, (int4)(seed, 1, 2, 3)}, {2, (int4)id}};
    vstore4(as_uint4(packed[id & 1].value.yxwz), 3, out);
}

kernel void images(read_only image2d_t from, write_only image2d_t to, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 colour = read_imagef(from, sampler, convert_float2(at) + 0.25f);
    write_imagef(to, at, colour + get_image_width(from));
    if (at.x < 0) printf("%d is negative\n", at.x);
}
