// The source of format-1.bin, which release 0.1.0 made with
//     ferrule compile format-1.cl --device sse2 --options -cl-std=CL2.0 -o format-1.bin
// Never make that file again: it stands for the binaries that users have saved.

typedef struct {
    char scale;
    long offset;
} Line;

constant int squares[] = {0, 1, 4, 9};
constant int* global table = squares;
global int launches = 40;

kernel void mirror(global int* data, Line line, local int* shared) {
    size_t lane = get_local_id(0);
    shared[lane] = line.scale * data[get_global_id(0)] + line.offset;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = shared[3 - lane] + table[lane] + (int)sqrt(16.0f) + launches;
    if (line.scale == 0) printf("the line is flat\n");
}

kernel void count(void) { launches++; }
