#include "wave_sum.hpp"

__global__ void count_lanes(float* total) {
    const float sum = wave_sum(1.0f);
    if (threadIdx.x % wave_lanes == 0) atomicAdd(total, sum);
}

int main() {
    float* total = nullptr;
    float result = 0;
    if (hipMalloc(&total, sizeof result) != hipSuccess) return 1;
    if (hipMemset(total, 0, sizeof result) != hipSuccess) return 1;
    count_lanes<<<1, 256>>>(total);
    if (hipMemcpy(&result, total, sizeof result, hipMemcpyDeviceToHost) != hipSuccess) return 1;
    return result != 256;
}
