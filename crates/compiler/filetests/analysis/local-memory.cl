// test:
// check: k.bytes at 0
// nextln: k.longs at 8
// nextln: k.wide at 64
// nextln: __ferrule_dynamic_local at 128
kernel void k(volatile local int* argument, int n) {
    volatile local char bytes[3];
    volatile local long longs[2];
    volatile local int wide[2] __attribute__((aligned(64)));
    *argument = bytes[n] + longs[n] + wide[n];
}
