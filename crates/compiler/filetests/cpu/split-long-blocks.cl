// test: quick
// check: call i32 asm sideeffect ""
// check: call void @llvm.trap
#define TEN(x) x x x x x x x x x x
kernel void k(global uint* g) {
    uint x = *g;
    TEN(TEN(TEN(x = x * x + 1 ^ x;)))
    *g = x;
}
