#pragma once

extern "C" {

// y += a * x
void tinyblas_axpy(int n, float a, const float* x, float* y);

// c += a * b, for square matrices in row-major order.
void tinyblas_gemm(int n, const float* a, const float* b, float* c);

float tinyblas_sum(int n, const float* x);
}
