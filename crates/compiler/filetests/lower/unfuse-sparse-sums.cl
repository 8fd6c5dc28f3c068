// test: kernel=sparse show=ir quick
// not: llvm.fma

// test: kernel=through_a_variable show=ir
// not: llvm.fma

// test: kernel=dense show=ir
// check: llvm.fma

// test: kernel=sparse show=ir device=gpu
// check: llvm.fma
#define SUM(term) \
    float sum = 0; \
    for (int k = rows[get_global_id(0)]; k < rows[get_global_id(0) + 1]; k++) { term; } \
    a[get_global_id(0)] = sum;
#define PARAMETERS global float* a, global float* x, global int* rows, global int* columns

kernel void sparse(PARAMETERS) { SUM(sum += a[k] * x[columns[k]]) }
kernel void through_a_variable(PARAMETERS) { SUM(int column = columns[k]; sum = sum + x[column] * a[k]) }
kernel void dense(PARAMETERS) { SUM(sum += a[k] * x[k]) }
