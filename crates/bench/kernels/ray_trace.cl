// Shades the nearest of some spheres for each pixel.
typedef struct {
    float3 origin, direction;
} Ray;

typedef struct {
    float distance;
    int sphere;
} Hit;

bool intersect(const Ray* ray, float4 sphere, float* distance) {
    float3 to_centre = sphere.xyz - ray->origin;
    float along = dot(to_centre, ray->direction);
    float3 aside = to_centre - along * ray->direction;
    float squared = sphere.w * sphere.w - dot(aside, aside);
    if (squared < 0.0f) return false;
    *distance = along - sqrt(squared);
    return *distance > 0.0f;
}

kernel void render(global const float4* spheres, int count, global float* image, int side) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= side || y >= side) return;
    Ray ray = {(float3)(0.0f, 0.0f, -3.0f),
               normalize((float3)((float)x / side - 0.5f, (float)y / side - 0.5f, 1.0f))};
    Hit hit = {INFINITY, -1};
    for (int i = 0; i < count; i++) {
        float distance;
        if (intersect(&ray, spheres[i], &distance) && distance < hit.distance)
            hit = (Hit){distance, i};
    }
    float shade = 0.0f;
    if (hit.sphere >= 0) {
        float3 point = ray.origin + hit.distance * ray.direction;
        shade = 0.6f - 0.4f * normalize(point - spheres[hit.sphere].xyz).z;
    }
    image[y * side + x] = shade;
}
