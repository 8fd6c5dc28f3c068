// The payoff of an Asian option along one random path, with a counter-based generator.
uint2 philox(uint2 counter, uint key) {
    for (int round = 0; round < 10; round++, key += 0x9e3779b9u)
        counter = (uint2)(mul_hi(counter.x, 0xd256d193u) ^ key ^ counter.y, counter.x * 0xd256d193u);
    return counter;
}

kernel void simulate(global float* payoffs, uint seed, int steps, float drift, float noise) {
    uint path = get_global_id(0);
    float price = 1.0f, sum = 0.0f;
    for (int step = 0; step < steps; step++) {
        float2 u = (convert_float2(philox((uint2)(path, step), seed) >> 9) + 0.5f) * 0x1p-23f;
        float normal = sqrt(-2.0f * log(u.x)) * cospi(2.0f * u.y);
        price *= exp(drift + noise * normal);
        sum += price;
    }
    payoffs[path] = fmax(sum / steps - 1.0f, 0.0f);
}
