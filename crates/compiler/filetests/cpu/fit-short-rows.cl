// test: kernel=doubles local=10
// check: (4 lanes x

// test: kernel=doubles local=16
// check: (8 lanes x

// test: kernel=floats local=10
// check: (8 lanes x
kernel void doubles(local double* s) { int l = get_local_id(0); s[l] = s[l] * s[l] + 2; }

kernel void floats(local float* s) { int l = get_local_id(0); s[l] = s[l] * s[l] + 2; }
