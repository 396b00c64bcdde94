#include <cstdio>
#include <cstdlib>
#include <tinyblas/pairwise.hpp>

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    std::printf("depth: %d\n", tinyblas::pairwise_depth(std::atoi(argv[1])));
}
