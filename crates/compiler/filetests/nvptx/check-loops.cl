// test: show=error disable=plan-polls
// check: a loop with neither a poll nor a proven bound

// test: show=error
// check: accepted
kernel void k(volatile global int* g) { while (*g) {} }
