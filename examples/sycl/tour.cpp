// A tour of SYCL: each kernel is checked against the host, and timed.
//
//     icpx -fsycl -std=c++20 -O2 tour.cpp -o tour
//     SYCL_DEVICE_ALLOWLIST=BackendName:opencl ferrule run ./tour
#include <sycl/sycl.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

constexpr size_t COUNT = 1 << 22, GROUP = 256;
constexpr sycl::specialization_id<int> DEGREE(1);

int failures = 0;

// Prints the best time of `run`, once it has had a second to warm up, and whether `is_right` holds.
void report(const char* name, auto run, auto is_right) {
    using Clock = std::chrono::steady_clock;
    double best = INFINITY;
    auto begin = Clock::now();
    for (int round = 0; round < 5 || Clock::now() - begin < std::chrono::seconds(1); round++) {
        auto start = Clock::now();
        run();
        best = std::min(best, std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
    bool right = is_right();
    failures += !right;
    std::printf("%-16s %9.3f ms  %s\n", name, best, right ? "right" : "WRONG");
}

bool holds_for_all(size_t count, auto test) {
    for (size_t i = 0; i < count; i++)
        if (!test(i)) return false;
    return true;
}

bool is_near(float found, double wanted) { return std::abs(found - wanted) <= 1e-4 * (1 + std::abs(wanted)); }

void shared_memory(sycl::queue& queue, const float* in, float* out) {
    report("usm", [&] {
        queue.parallel_for(COUNT, [=](size_t i) { out[i] = sycl::exp(-in[i]) * sycl::sin(in[i]); }).wait();
    }, [&] {
        return holds_for_all(COUNT, [&](size_t i) { return is_near(out[i], std::exp(-in[i]) * std::sin(in[i])); });
    });
}

void buffers(sycl::queue& queue, const float* in) {
    constexpr size_t SIDE = 2048;
    sycl::buffer<float, 2> from(in, {SIDE, SIDE}), to(sycl::range(SIDE, SIDE));
    report("buffers", [&] {
        queue.submit([&](sycl::handler& handler) {
            sycl::accessor a(from, handler, sycl::read_only);
            sycl::accessor b(to, handler, sycl::write_only, sycl::no_init);
            handler.parallel_for(sycl::range(SIDE - 2, SIDE - 2), [=](sycl::id<2> id) {
                size_t y = id[0] + 1, x = id[1] + 1;
                b[y][x] = (a[y - 1][x] + a[y + 1][x] + a[y][x - 1] + a[y][x + 1]) / 4;
            });
        }).wait();
    }, [&] {
        sycl::host_accessor b(to, sycl::read_only);
        return holds_for_all((SIDE - 2) * (SIDE - 2), [&](size_t n) {
            size_t y = n / (SIDE - 2) + 1, x = n % (SIDE - 2) + 1, i = y * SIDE + x;
            return is_near(b[y][x], (in[i - SIDE] + in[i + SIDE] + in[i - 1] + in[i + 1]) / 4);
        });
    });
}

void reductions(sycl::queue& queue, const unsigned* keys, unsigned* out) {
    report("reduction", [&] {
        out[0] = out[1] = 0;
        queue.parallel_for(sycl::range(COUNT), sycl::reduction(out, sycl::plus<>()),
                           sycl::reduction(out + 1, sycl::maximum<>()), [=](sycl::id<1> i, auto& sum, auto& most) {
            sum += keys[i];
            most.combine(keys[i]);
        }).wait();
    }, [&] {
        return out[0] == std::accumulate(keys, keys + COUNT, 0u) && out[1] == *std::max_element(keys, keys + COUNT);
    });
    report("group product", [&] {
        queue.parallel_for(sycl::nd_range<1>(COUNT, GROUP), [=](sycl::nd_item<1> item) {
            size_t i = item.get_global_id(0);
            out[i] = sycl::reduce_over_group(item.get_group(), keys[i] | 1, sycl::multiplies<>());
        }).wait();
    }, [&] {
        return holds_for_all(COUNT / GROUP, [&](size_t group) {
            const unsigned* first = keys + group * GROUP;
            auto times = [](unsigned product, unsigned key) { return product * (key | 1); };
            return out[group * GROUP + group % GROUP] == std::accumulate(first, first + GROUP, 1u, times);
        });
    });
}

template <size_t WIDTH> void sub_groups(const char* name, sycl::queue& queue, const unsigned* keys, unsigned* out) {
    auto widths = queue.get_device().get_info<sycl::info::device::sub_group_sizes>();
    if (std::ranges::count(widths, WIDTH) == 0) return;
    report(name, [&] {
        queue.parallel_for(sycl::nd_range<1>(COUNT, GROUP), [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(WIDTH)]] {
            size_t i = item.get_global_id(0);
            unsigned sum = sycl::inclusive_scan_over_group(item.get_sub_group(), keys[i], sycl::plus<>());
            out[i] = sycl::permute_group_by_xor(item.get_sub_group(), sum, 1);
        }).wait();
    }, [&] {
        return holds_for_all(COUNT, [&](size_t i) {
            return out[i ^ 1] == std::accumulate(keys + i / WIDTH * WIDTH, keys + i + 1, 0u);
        });
    });
}

void local_accessors(sycl::queue& queue, const float* a, float* c) {
    constexpr size_t SIDE = 512, TILE = 16;
    const float* b = a + SIDE * SIDE;
    report("matrix product", [&] {
        queue.submit([&](sycl::handler& handler) {
            sycl::local_accessor<float, 2> left({TILE, TILE}, handler), right({TILE, TILE}, handler);
            handler.parallel_for(sycl::nd_range<2>({SIDE, SIDE}, {TILE, TILE}), [=](sycl::nd_item<2> item) {
                size_t row = item.get_global_id(0), column = item.get_global_id(1);
                size_t y = item.get_local_id(0), x = item.get_local_id(1);
                float sum = 0;
                for (size_t first = 0; first < SIDE; first += TILE) {
                    left[y][x] = a[row * SIDE + first + x];
                    right[y][x] = b[(first + y) * SIDE + column];
                    sycl::group_barrier(item.get_group());
                    for (size_t k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
                    sycl::group_barrier(item.get_group());
                }
                c[row * SIDE + column] = sum;
            });
        }).wait();
    }, [&] {
        return holds_for_all(SIDE * SIDE, [&](size_t i) {
            double sum = 0;
            for (size_t k = 0; k < SIDE; k++) sum += a[i / SIDE * SIDE + k] * b[k * SIDE + i % SIDE];
            return is_near(c[i], sum);
        });
    });
}

template <sycl::access::address_space SPACE>
using Counter = sycl::atomic_ref<unsigned, sycl::memory_order::relaxed, sycl::memory_scope::device, SPACE>;

void atomics(sycl::queue& queue, const unsigned* keys, unsigned* counts) {
    using enum sycl::access::address_space;
    constexpr size_t EACH = 16;
    report("histogram", [&] {
        std::fill_n(counts, GROUP, 0);
        queue.submit([&](sycl::handler& handler) {
            sycl::local_accessor<unsigned> bins(GROUP, handler);
            handler.parallel_for(sycl::nd_range<1>(COUNT / EACH, GROUP), [=](sycl::nd_item<1> item) {
                size_t own = item.get_local_id(0);
                bins[own] = 0;
                sycl::group_barrier(item.get_group());
                for (size_t i = item.get_global_id(0); i < COUNT; i += COUNT / EACH)
                    Counter<local_space>(bins[keys[i] >> 24]) += 1;
                sycl::group_barrier(item.get_group());
                Counter<global_space>(counts[own]) += bins[own];
            });
        }).wait();
    }, [&] {
        std::vector<unsigned> wanted(GROUP);
        for (size_t i = 0; i < COUNT; i++) wanted[keys[i] >> 24]++;
        return std::equal(wanted.begin(), wanted.end(), counts);
    });
}

void specialisation(sycl::queue& queue, const float* in, float* out) {
    constexpr int TERMS = 12;
    report("specialised", [&] {
        queue.submit([&](sycl::handler& handler) {
            handler.set_specialization_constant<DEGREE>(TERMS);
            handler.parallel_for(sycl::range(COUNT), [=](sycl::item<1> i, sycl::kernel_handler constants) {
                float sum = 1;
                for (int k = constants.get_specialization_constant<DEGREE>(); k > 0; k--) sum = 1 + sum * in[i] / k;
                out[i] = sum;
            });
        }).wait();
    }, [&] { return holds_for_all(COUNT, [&](size_t i) { return is_near(out[i], std::exp(in[i])); }); });
}

}  // namespace

int main() {
    sycl::queue queue;
    std::printf("%s\n", queue.get_device().get_info<sycl::info::device::name>().c_str());
    float *reals = sycl::malloc_shared<float>(COUNT, queue), *results = sycl::malloc_shared<float>(COUNT, queue);
    unsigned *keys = sycl::malloc_shared<unsigned>(COUNT, queue), *counts = sycl::malloc_shared<unsigned>(COUNT, queue);
    for (unsigned i = 0, state = 1; i < COUNT; i++) {
        keys[i] = state = state * 1664525 + 1013904223;
        reals[i] = (state >> 8) / float(1 << 24);
    }

    shared_memory(queue, reals, results);
    buffers(queue, reals);
    reductions(queue, keys, counts);
    sub_groups<8>("sub-groups of 8", queue, keys, counts);
    sub_groups<32>("sub-groups of 32", queue, keys, counts);
    local_accessors(queue, reals, results);
    atomics(queue, keys, counts);
    specialisation(queue, reals, results);

    for (void* memory : {(void*)reals, (void*)results, (void*)keys, (void*)counts}) sycl::free(memory, queue);
    return failures != 0;
}
