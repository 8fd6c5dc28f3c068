// test:
// check: define internal $(=.*)@coroutine.resume
// not: call void @__ferrule_pause
kernel void k(volatile local int* flag) { while (flag[get_local_id(0)]) {} }
