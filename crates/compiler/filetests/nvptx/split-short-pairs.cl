// test: aligned
// not: $()16x2
kernel void k(global short2* s, global ushort2* u) {
    s[0] = s[1] + (short2)(3, 5);
    s[2] = max(min(s[3], s[4]), (short2)0);
    s[5] = max(max(s[6], s[7]), (short2)0);
    s[8] = min(s[9], s[10]) - max(s[11], s[12]);
    u[0] = min(u[1], u[2]) ^ max(u[3], u[4]);
}
