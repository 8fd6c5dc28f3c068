// One long chain gains from parts, although they make the step long and spill what the loop carries.
// test: kernel=chain local=64
// check: (8 lanes x 4 vectors x 1 rows)

// Code that fills the registers has chains enough.
// test: kernel=broad local=64
// check: (8 lanes x 1 vectors x 1 rows)
#define FOUR(F, n) F((4 * n)) F((4 * n + 1)) F((4 * n + 2)) F((4 * n + 3))
#define MANY(F) FOUR(F, 0) FOUR(F, 1) FOUR(F, 2) FOUR(F, 3) FOUR(F, 4) FOUR(F, 5)

kernel void chain(global uint* a, int n) {
    uint x = get_global_id(0), y = x * x, z = y * x, w = z * x, p = w * x, q = p * x, r = q * x, s = r * x;
#define MIX(i) x = (x >> 3) * y + i, x = (x >> 5) * z ^ w, x = (x >> 7) * p + q, x = (x >> 9) * r ^ s;
    for (int i = 0; i < n; i++) { MANY(MIX) MANY(MIX) }
    a[get_global_id(0)] = x;
}

kernel void broad(global float* a) {
    float v[24], sum = 0;
#define LOAD(i) v[i] = a[4096 * i + get_global_id(0)], v[i] = sqrt(v[i] * v[i] + 1), sum += v[i];
#define STORE(i) a[4096 * i + get_global_id(0)] = sqrt(sqrt(sqrt(v[i] / sum + 1) + 2) + 3);
    MANY(LOAD) MANY(STORE)
}
