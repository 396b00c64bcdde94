#include <tinyblas/tinyblas.h>

#include <algorithm>
#include <tinyblas/tiles.hpp>

using tinyblas::tile_size;

void tinyblas_gemm(int n, const float* a, const float* b, float* c) {
    for (int top = 0; top < n; top += tile_size)
        for (int left = 0; left < n; left += tile_size)
            for (int i = top; i < std::min(top + tile_size, n); ++i)
                for (int k = 0; k < n; ++k)
                    for (int j = left; j < std::min(left + tile_size, n); ++j)
                        c[i * n + j] += a[i * n + k] * b[k * n + j];
}
