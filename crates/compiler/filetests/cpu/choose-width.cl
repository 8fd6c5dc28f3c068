// test: local=64
// check: ; vectors would have 8 lanes

// test: device=avx512 local=64
// check: ; vectors would have 16 lanes

// test: local=2
// check: ; not vectorised: too few work-items run it

// test: quick
// check: ; not vectorised: this is the quick build
kernel void k(local int* s) { s[get_local_id(0)] = 1; }
