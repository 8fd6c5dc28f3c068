// test: kernel=x_picks_the_row local=16,16
// check: ; lanes run along dimension 1

// A flat kernel's rows are long, whatever its groups.
// test: kernel=x_picks_the_row
// check: ; lanes run along dimension 1

// test: kernel=x_picks_the_row local=5,1 dimensions=2
// check: ; lanes run along dimension 1

// test: kernel=y_picks_the_row local=16,16
// not: ; lanes run along
kernel void x_picks_the_row(global float* a, int n) { a[get_global_id(0) * n + get_global_id(1)] *= 3; }
kernel void y_picks_the_row(global float* a, int n) { a[get_global_id(1) * n + get_global_id(0)] *= 3; }
