#include <tinyblas/tinyblas.h>

#include <vector>

int main() {
    constexpr int n = 37;  // No multiple of any tile size.
    const std::vector<float> a(n * n, 2), b(n * n, 3), expected(n * n, 6 * n);
    std::vector<float> c(n * n);
    tinyblas_gemm(n, a.data(), b.data(), c.data());
    return c != expected;
}
