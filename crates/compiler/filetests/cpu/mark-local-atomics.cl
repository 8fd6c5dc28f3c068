// test:
// check: atomicrmw add ptr addrspace(3)
kernel void k(local atomic_int* bins) { atomic_fetch_add((atomic_int*)bins + get_local_id(0), 1); }
