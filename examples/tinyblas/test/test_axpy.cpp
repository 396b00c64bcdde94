#include <tinyblas/tinyblas.h>

int main() {
    const float x[] = {1, 2};
    float y[] = {10, 20};
    tinyblas_axpy(2, 3, x, y);
    return !(y[0] == 13 && y[1] == 26);
}
