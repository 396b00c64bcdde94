#include <cstdio>
#include <cstdlib>
#include <tinyblas/tiles.hpp>

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    std::printf("tiles: %d\n", tinyblas::tiles_for(std::atoi(argv[1])));
}
