#include <tinyblas/tinyblas.h>

int main() {
    const float x[] = {1, 2, 3, 4, 5};
    return tinyblas_sum(5, x) != 15;
}
