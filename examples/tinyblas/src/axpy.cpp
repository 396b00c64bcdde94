#include <tinyblas/tinyblas.h>

void tinyblas_axpy(int n, float a, const float* x, float* y) {
    for (int i = 0; i < n; ++i) y[i] += a * x[i];
}
