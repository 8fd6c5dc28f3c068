// test: kernel=loads device=avx2
// check: ; uniform: $(=.*)load i8
// check: ; contiguous: $(=.*)load i16
// check: ; interleaved: $(=.*)load i32
// check: ; strided: $(=.*)load i64
// check: ; probably contiguous: $(=.*)load i32
// check: ; irregular: $(=.*)load i64

// test: kernel=loads device=avx512
// check: ; gathered: $(=.*)load i64

// test: kernel=table device=avx512
// check: ; from a table: $(=.*)load i8

// test: kernel=resamples device=avx512
// check: ; probably close together: $(=.*)load float
// check: ; probably close together: $(=.*)load float
// check: ; gathered: $(=.*)load float

// Only masks keep a store out of the gaps.
// test: kernel=gaps device=avx2
// check: ; strided: store

// test: kernel=gaps device=avx512
// check: ; interleaved: store

// test: kernel=atomics
// check: ; combined into one: $(=.*)atomicrmw add
// check: ; lane by lane: $(=.*)atomicrmw xchg
kernel void loads(global char* a, global short* b, global int* c, global long* d, global float* e,
                  global double* f, global long* out, int n) {
    int i = get_global_id(0);
    long sum = a[n];
    sum += b[i];
    sum += c[3 * i];
    sum += d[64 * i];
    sum += as_int(e[min(i, n)]);
    out[i] = sum + as_long(f[i * i]);
}

kernel void table(global uchar* table, global int* g) { g[get_global_id(0)] = table[g[get_global_id(0)] & 255]; }

kernel void resamples(global float* row, global float* out, float scale) {
    int x = get_global_id(0);
    out[x] = row[x / 3] + row[(int)(x * scale)] + row[x * 100 / 3];
}

kernel void gaps(global int* g) { g[2 * get_global_id(0)] = 1; }

kernel void atomics(global int* g) {
    atomic_add(g, get_global_id(0));
    g[1] = atomic_xchg(g + get_global_id(0), 1);
}
