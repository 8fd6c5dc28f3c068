// Forces on each atom from its list of neighbours, which is stored one rank after another.
kernel void forces(global const float4* positions, global const int* neighbours,
                   global float4* forces, int atoms, int count, float cutoff) {
    int atom = get_global_id(0);
    if (atom >= atoms) return;
    float3 here = positions[atom].xyz, force = 0.0f;
    for (int k = 0; k < count; k++) {
        float3 d = here - positions[neighbours[k * atoms + atom]].xyz;
        float squared = dot(d, d) + 0.5f;
        if (squared < cutoff) {
            float inverse = 1.0f / squared, sixth = inverse * inverse * inverse;
            force += d * inverse * sixth * (1.5f * sixth - 2.0f);
        }
    }
    forces[atom] = (float4)(force, 0.0f);
}
