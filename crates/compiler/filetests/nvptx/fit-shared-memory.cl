// Variables beyond the assembler's limit move in front of the `local` arguments.
// test: show=asm kernel=large
// not: .shared .align
// check: .extern .shared .align
// not: .shared .align
// check: 120064

// test: kernel=small
// check: ; dynamic shared bytes: 0
#define KERNEL(name, size) \
    kernel void name(global int* g, local int* extra) { \
        local int array[size]; \
        array[g[0]] = extra[g[1]]; \
        g[2] = array[g[3]]; \
    }
KERNEL(large, 30000)
KERNEL(small, 3000)
