// Under a mask, the stride is tested from the middle lane, since the first is often clamped and off.
// test: local=16 show=ir
// check: <i32 -4, i32 -3, i32 -2, i32 -1, i32 0, i32 1, i32 2, i32 3>
kernel void k(local float* s, int least) {
    int l = get_local_id(0);
    if (s[l + 32] > 0) s[l + 64] = sqrt(s[max(l - 1, least)]);
}
