#include <tinyblas/tinyblas.h>

#include <tinyblas/pairwise.hpp>

float tinyblas_sum(int n, const float* x) { return tinyblas::pairwise_sum(n, x); }
