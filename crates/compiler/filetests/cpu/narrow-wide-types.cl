// test: kernel=doubles local=10
// check: (4 lanes x

// test: kernel=doubles local=16
// check: (8 lanes x

// test: kernel=floats local=10
// check: (8 lanes x
kernel void doubles(local double* s) { int l = get_local_id(0); s[l] = s[l] * s[l] + 2; }

kernel void floats(local float* s) { int l = get_local_id(0); s[l] = s[l] * s[l] + 2; }

// test: kernel=many local=64
// check: (4 lanes x
kernel void many(local double* s) {
    double x[12];
    for (int i = 0; i < 12; i++) x[i] = s[get_local_id(0) + 64 * i] * 3;
    for (int i = 0; i < 12; i++) s[get_local_id(0) + 64 * i] = x[11 - i] * x[i];
}
