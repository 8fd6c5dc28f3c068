// A shuffle waits only for the lanes that are there.
// test: show=asm kernel=shuffles
// check: 1, 0x1f, %r$()

// test: show=error kernel=sleeps
// check: inline PTX with `nanosleep.u32` is refused
kernel void shuffles(global uint* g) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 0x1f, 0xffffffff;" : "+r"(*g));
}
kernel void sleeps(global uint* g) { asm volatile("nanosleep.u32 %0;" : "+r"(*g)); }
