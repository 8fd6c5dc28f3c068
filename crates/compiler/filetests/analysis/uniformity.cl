// test: kernel=values
// check: @__ferrule_local_id_x
// sameln: ; stride 1
// check: @__ferrule_local_id_y
// sameln: ; uniform in a row
// check: getelementptr inbounds
// sameln: ; stride 12
// check: load volatile i32
// sameln: ; varying
// check: srem
// sameln: ; likely stride 1
kernel void values(volatile global int* a, int n) {
    int x = get_local_id(0), y = get_local_id(1);
    int loaded = a[3 * x + y];
    a[0] = loaded;
    a[1] = x % n;
}

// test: kernel=paths
// check: entry: $(= *); convergent
// check: ; convergent
// check: store volatile i32 1
// check: ; divergent
// check: store volatile i32 2
// check: ; convergent
// check: store volatile i32 3
kernel void paths(volatile global int* a, int n) {
    if (n > 0) *a = 1;
    if (get_local_id(0) < 5) *a = 2;
    *a = 3;
}

// Work-items leave after different iterations, so each takes another value of a uniform counter.
// test: kernel=divergent_exit
// check: phi i32 [
// sameln: ; uniform
// check: phi i32 [
// sameln: ; likely stride 0
kernel void divergent_exit(volatile global int* a) {
    int i = 0;
    while (a[i]) i++;
    *a = i;
}
