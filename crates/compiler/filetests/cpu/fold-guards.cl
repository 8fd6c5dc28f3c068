// test: local=256
// check: ; region 2
// nextln: ; 32 columns have work
// not: icmp
kernel void k(local int* s) {
    int l = get_local_id(0);
    s[l] = l;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < 32) s[l] += s[l + 32];
}
