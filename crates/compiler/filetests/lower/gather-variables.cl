// test: quick debug options=-g
// check: alloca [84 x i8]
// check: call void @__ferrule_mark_frame
kernel void k(global int* g) {
    int x = 1;
    *g = x;
}
