#include "backend/cuda/path_cost.hpp"

namespace sprintnn::cuda {
PathCosts::PathCosts(const Network& network, bool training, Index batch, Precision precision, const GpuProperties& gpu)
    : training_(training), bf16_(precision == Precision::bf16), multiprocessors_(gpu.multiprocessors), row_tiles_(static_cast<double>(tiles_in(batch))), layers_(network.depth()), first_width_(tiles_in(network.layers.front().units)), max_team_(gpu.target.hopper ? 4 : 1) {}
double PathCosts::resident() const { return row_tiles_ < 300 ? 1 : 10; }
double PathCosts::streaming(const streaming::Layout&) const { return 2; }
double PathCosts::tiled(Schedule) const { return 3; }
double PathCosts::library() const { return 4; }
}
