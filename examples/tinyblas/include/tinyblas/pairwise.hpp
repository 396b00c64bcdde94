#pragma once

namespace tinyblas {

// Adding halves keeps the rounding error logarithmic in n.
inline float pairwise_sum(int n, const float* x) {
    if (n <= 1) return n == 1 ? x[0] : 0.0f;
    return pairwise_sum(n / 2, x) + pairwise_sum(n - n / 2, x + n / 2);
}

constexpr int pairwise_depth(int n) { return n <= 1 ? 0 : 1 + pairwise_depth(n - n / 2); }

}  // namespace tinyblas
