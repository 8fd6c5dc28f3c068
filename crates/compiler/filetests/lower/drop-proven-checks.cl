// test: checked local=16 kernel=within
// not: call void @__ferrule_report

// test: checked local=16 kernel=beyond
// check: call void @__ferrule_report
kernel void within(int n) {
    volatile local int tile[32];
    for (int i = 0; i < 17; i++) tile[get_local_id(0) + i] = n;
}
kernel void beyond(int n) {
    volatile local int tile[32];
    for (int i = 0; i < 18; i++) tile[get_local_id(0) + i] = n;
}
