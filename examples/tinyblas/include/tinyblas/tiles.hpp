#pragma once

namespace tinyblas {

// The side of the square blocks that gemm works through.
constexpr int tile_size = 16;

constexpr int tiles_for(int extent) { return (extent + tile_size - 1) / tile_size; }

}  // namespace tinyblas
