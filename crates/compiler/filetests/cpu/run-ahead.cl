// The sum keeps its order, and only iterations that pass the test reach it.
// test: kernel=sums local=1 show=ir
// check: fdiv <8 x float>
// check: @llvm.cttz

// test: kernel=sums local=1 show=report
// check: a loop runs 8 iterations ahead in vectors

// The stores go to another field than the loads.
// test: kernel=fields local=1 show=report
// check: a loop runs 16 iterations ahead

// The inner loop ends early, so lanes run along the outer one.
// test: kernel=searches local=1 disjoint show=report
// check: iterations ahead

// test: kernel=searches local=1 show=report
// not: ahead

// test: kernel=reads_its_stores local=1 disjoint show=report
// not: ahead

// A lane past the last iteration could read past the buffer's end.
// test: kernel=ends_early local=1 show=report
// not: ahead
#define F(x) (exp(x) / (x * x + 1))

kernel void sums(global float* g, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++)
        if (g[i] < 1) sum += F(g[i]);
    g[get_group_id(0)] = sum;
}

typedef struct { float x, y, sum; } Atom;

kernel void fields(global Atom* atoms) {
    atoms += 64 * get_group_id(0);
    for (int i = 0; i < 64; i++)
        if (atoms[i].y < 1) atoms[i / 2].sum += F(atoms[i].x);
}

kernel void searches(global float* g, global int* hits, int n) {
    hits += n * get_group_id(0);
    for (int i = 0; i < n; i++) {
        bool is_near = false;
        for (int j = 0; j < n && !is_near; j++) is_near = F(g[j] - g[i]) < 1;
        if (is_near) *hits++ = i;
    }
}

kernel void reads_its_stores(global float* g, int n) {
    g += n * get_group_id(0);
    for (int i = 0; i < n; i++)
        if (g[i] < 1) g[i + 1] += F(g[i]);
}

kernel void ends_early(global float* g, int n) {
    float sum = 0;
    for (int i = 0; i < n && g[i] < 1; i++) sum += F(g[i]);
    g[get_group_id(0)] = sum;
}
