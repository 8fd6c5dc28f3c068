// test:
// check: load <12 x i32>
// not: call void @llvm.memcpy
typedef struct { int words[12]; } Record;
kernel void k(global Record* to, global Record* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
