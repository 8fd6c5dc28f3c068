// The division that joined the rows becomes a shift.
// test: local=2,32
// not: udiv
kernel void k(local int* s) { s[get_local_id(1) * 5 + get_local_id(0)] = 1; }
