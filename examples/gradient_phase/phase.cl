// The direction of an image's gradient, as one byte a pixel.
// GRADIENT is the type of the two inputs: short or int.

// Whole degrees, with opposite directions taken as the same: 0 to 180.
kernel void unsigned_phase(global const GRADIENT* gx, global const GRADIENT* gy,
                           global uchar* phase, int width) {
    int i = get_global_id(1) * width + get_global_id(0);
    float angle = degrees(atan2((float)gy[i], (float)gx[i]));
    phase[i] = convert_uchar_sat(angle < 0.0f ? angle + 180.0f : angle);
}

// A full turn in 256 steps.
kernel void signed_phase(global const GRADIENT* gx, global const GRADIENT* gy,
                         global uchar* phase, int width) {
    int i = get_global_id(1) * width + get_global_id(0);
    float half_turns = atan2pi((float)gy[i], (float)gx[i]);
    if (half_turns < 0.0f) half_turns += 2.0f;
    phase[i] = convert_int(128.0f * half_turns + 0.5f) & 255;
}
