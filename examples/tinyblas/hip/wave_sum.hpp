#pragma once
#include <hip/hip_runtime.h>

// An edit to one of these branches affects only the lanes with such a GPU.
#if defined(__gfx1030__)
constexpr int wave_lanes = 32;
#else
constexpr int wave_lanes = 64;
#endif

// The sum over one wavefront, in its first lane.
__device__ inline float wave_sum(float value) {
    for (int offset = wave_lanes / 2; offset > 0; offset /= 2) value += __shfl_down(value, offset);
    return value;
}
