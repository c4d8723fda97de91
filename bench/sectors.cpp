// Launches one kernel for each kind of gather, and prints the requests and sectors that we predict for it.
// bench/sectors.py runs this under Nsight Compute, and compares.
#include <fmt/format.h>

#include <functional>

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "divergence/gather.hpp"
#include "zipf.hpp"

namespace sprintnn::bench {
namespace {

constexpr unsigned kStoredRows = 1'000'000;
constexpr unsigned kGatheredRows = 65536;

/// The training kernels' own routines, and no other load: the rows' numbers come through an atomic, which has
/// counters of its own.
constexpr const char* kProbe = R"(
#include "backend/cuda/kernels/embedding/look_up.cuh"
using namespace sprintnn;
using namespace sprintnn::cuda;
extern "C" __global__ void probe(DeviceSamples samples, EmbeddingTable table, int columns, int* list, float* sums) {
  TileRows rows{static_cast<int>(blockIdx.x) * kTile};
  for (int half = 0; half < 2; ++half) rows.sources[half] = atomicAdd(list + rows.first + Fragment::row(2 * half), 0);
  float sum = 0;
  for (int tile = 0; tile < tiles_in(columns); ++tile) {
    Fragment values{};
    if (table.width > 0) {
      look_up(values, tile, table, rows.sources);
    } else {
      values = load_inputs(samples, rows, tile, columns);
    }
    for_each_value([&](int i) { sum += values[i]; });
  }
  sums[blockIdx.x * kLanes + lane()] = sum;
})";

struct Probe {
  const char* name;
  divergence::RowLayout layout;
  std::function<unsigned(unsigned)> row_at;
  bool is_table = false;
};

std::vector<Probe> probes() {
  const Permutation shuffled(kStoredRows, 7);
  const auto in_order = [](unsigned i) { return i; };
  const auto by_frequency = [](unsigned i) { return zipf_rank(kStoredRows, 1, i); };
  const auto hashed = [=](unsigned i) { return shuffled(by_frequency(i)); };
  return {{"Contiguous rows of 32 floats", {kStoredRows, 32}, in_order},
          {"Contiguous rows of 3 floats", {kStoredRows, 3}, in_order},
          {"Strided: every fifth row of 3 floats", {kStoredRows, 3}, [](unsigned i) { return 5 * i; }},
          {"Strided: 3 floats of each 24", {.rows = kStoredRows, .columns = 3, .pitch = 24}, in_order},
          {"Shuffled rows of 13 floats", {kStoredRows, 13}, shuffled},
          {"Shuffled rows of 13 floats, padded", {.rows = kStoredRows, .columns = 13, .pitch = 16}, shuffled},
          {"Shuffled rows of 54 floats", {kStoredRows, 54}, shuffled},
          {"Shuffled rows of 54 bytes", {kStoredRows, 54, 1}, shuffled},
          {"Zipf lookups of 16 floats", {kStoredRows, 16}, hashed, true},
          {"Zipf lookups of 1 float", {kStoredRows, 1}, hashed, true},
          {"Zipf lookups of 1 float, reordered", {kStoredRows, 1}, by_frequency, true}};
}

void run_probe(const Probe& probe, const cuda::Gpu& gpu, cuda::Handle kernel) {
  const divergence::RowLayout& layout = probe.layout;
  std::vector<unsigned> rows(kGatheredRows);
  for (unsigned i = 0; i < kGatheredRows; ++i) rows[i] = probe.row_at(i);
  cuda::Buffer list(gpu);
  list.upload<unsigned>(rows);
  const cuda::Buffer data(gpu, layout.rows * layout.row_bytes());
  const cuda::Buffer sums(gpu, sizeof(float) * kGatheredRows / kTile * cuda::kLanes);

  cuda::DeviceSamples samples{};
  samples.floats = data.as<float>();
  samples.bytes = layout.element_bytes == 1 ? data.as<unsigned char>() : nullptr;
  samples.record = layout.pitch;
  cuda::EmbeddingTable table{};
  table.state.weights = data.as<float>();
  table.width = probe.is_table ? layout.columns : 0;
  gpu.launch(kernel, {.blocks = kGatheredRows / kTile, .threads = cuda::kLanes}, samples, table,
             layout.columns, list.as<int>(), sums.as<float>());
  gpu.synchronize();

  Index requests = 0;
  Index sectors = 0;
  divergence::for_each_request({&layout, 1}, rows, [&](const divergence::Footprint& footprint) {
    ++requests;
    sectors += footprint.sectors;
  });
  fmt::print("predicted\t{}\t{}\t{}\n", probe.name, requests, sectors);
}

}  // namespace
}  // namespace sprintnn::bench

int main() try {
  using namespace sprintnn;
  const cuda::Gpu& gpu = cuda::Gpu::get(0);
  const cuda::Module module(gpu, {bench::kProbe, {"probe"}});
  for (const bench::Probe& probe : bench::probes()) bench::run_probe(probe, gpu, module["probe"]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
