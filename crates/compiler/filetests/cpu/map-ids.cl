// Rows of two are joined.
// test: local=2,32
// check: $(column=%\w+) = call $(=.*)@__ferrule_column()
// check: urem i32 $column, 2
kernel void k(local int* s) { s[get_local_id(1) * 2 + get_local_id(0)] = 1; }
