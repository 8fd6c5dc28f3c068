// The disparity with the least sum of absolute differences over a 5x5 window.
kernel void match(global const uchar* left, global const uchar* right, global uchar* out, int width,
                  int height, int range) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    uint least = UINT_MAX;
    int best = 0;
    if (x >= range + 2 && x < width - 2 && y >= 2 && y < height - 2) {
        for (int shift = 0; shift < range; shift++) {
            uint cost = 0;
            for (int dy = -2; dy <= 2; dy++) {
                for (int dx = -2; dx <= 2; dx++) {
                    int at = (y + dy) * width + x + dx;
                    cost += abs_diff(left[at], right[at - shift]);
                }
            }
            if (cost < least) least = cost, best = shift;
        }
    }
    out[y * width + x] = best;
}
