#include "backend/cuda/matrix/shapes.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sprintnn::cuda::matrix {
namespace {

template <class T>
constexpr std::string_view kValueType = sizeof(T) == sizeof(float) ? "float" : "double";

Source source_of(std::string_view header, std::string_view lines, std::vector<std::string> kernels) {
  return {.text = fmt::format(
              "#include \"backend/cuda/kernels/matrix/{}.cuh\"\nusing namespace sprintnn::cuda::matrix;\n{}",
              header, lines),
          .kernels = std::move(kernels),
          .ieee = true};
}

std::string_view reading_name(Reading reading) {
  return reading == Reading::along_depth ? "along_depth" : reading == Reading::across ? "across" : "in_packs";
}

/// The most rows that a block's registers hold, with room for the weights and two pivot rows.
template <class T>
int most_block_rows(int columns_each) {
  constexpr int kValuesEach = 200 * sizeof(float) / sizeof(T);
  constexpr int kTallest = 128 * sizeof(float) / sizeof(T);
  const int rows = std::clamp(kValuesEach / columns_each - 4, 1, kTallest);
  return rows >= 4 ? rows / 4 * 4 : std::min(rows, 2);
}

}  // namespace

template <class T>
std::span<const Tiling> tilings() {
  static constexpr std::array kFloats{Tiling{128, 128, 8, 8, 16, 3, 2}, Tiling{64, 64, 8, 4, 16, 4, 3},
                                      Tiling{32, 64, 4, 4, 32, 3, 3}, Tiling{16, 32, 2, 2, 32, 4, 4}};
  static constexpr std::array kDoubles{Tiling{128, 128, 8, 8, 8, 3, 1}, Tiling{64, 64, 8, 4, 8, 4, 3},
                                       Tiling{32, 64, 4, 4, 16, 3, 3}, Tiling{16, 32, 2, 2, 16, 4, 4}};
  return sizeof(T) == sizeof(float) ? kFloats : kDoubles;
}

template <class T>
Tiling choose_tiling(Index rows, Index columns, Index batch, const GpuProperties& gpu) {
  // The busiest multiprocessor's work. A thread with few sums reads more for each, which slows it.
  const auto cost = [&](const Tiling& tiling) {
    const Index tiles = batch * ceil_div(rows, tiling.rows) * ceil_div(columns, tiling.columns);
    const double reads = 1.0 / tiling.rows_each + 1.0 / tiling.columns_each;
    return static_cast<double>(ceil_div(tiles, gpu.multiprocessors)) * tiling.rows * tiling.columns *
           (1 + reads);
  };
  return std::ranges::min(tilings<T>(), {}, cost);
}

template <class T>
Source ProductKernel<T>::source() const {
  return source_of(
      "product",
      fmt::format("struct Shape {{\n  using Value = {};\n"
                  "  static constexpr int kRows = {}, kColumns = {}, kRowsEach = {}, kColumnsEach = {};\n"
                  "  static constexpr int kDepth = {}, kStages = {}, kBlocksEach = {};\n"
                  "  static constexpr Reading kLeft = Reading::{}, kRight = Reading::{};\n"
                  "  static constexpr bool kWholePacks = {}, kAdds = {};\n}};\n",
                  kValueType<T>, tiling.rows, tiling.columns, tiling.rows_each, tiling.columns_each,
                  tiling.depth, tiling.stages, tiling.blocks_each, reading_name(left), reading_name(right),
                  whole_packs, adds),
      {"multiply<Shape>"});
}

template <class T>
Grid ProductKernel<T>::grid(Index rows, Index columns, Index batch) const {
  const int line = tiling.rows + tiling.columns + 2 * kPackLength<T>;
  return {.blocks = batch * ceil_div(rows, tiling.rows) * ceil_div(columns, tiling.columns),
          .threads = tiling.rows / tiling.rows_each * (tiling.columns / tiling.columns_each),
          .shared_bytes = tiling.stages * tiling.depth * line * static_cast<int>(sizeof(T))};
}

template <class T>
Source small_inverse_source(int size) {
  return source_of("small_inverse", "", {fmt::format("invert_small<{}, {}>", kValueType<T>, size)});
}

template <class T>
PanelShape choose_panel(int size, Index batch, const GpuProperties& gpu) {
  constexpr int kQuickestRows = 16;
  constexpr int kPanelRows = 256;
  const auto with_threads = [&](int most_threads) {
    const int threads = std::min(most_threads, round_up(size, kLanes));
    const int columns_each = ceil_div(size, threads);
    // Short blocks take the least time for a row, so the multiprocessors are shared out among the batch.
    const auto blocks = static_cast<int>(std::max<Index>(1, gpu.multiprocessors / batch));
    const int rows =
        std::min(most_block_rows<T>(columns_each), round_up(ceil_div(size, blocks), kQuickestRows));
    const int held = rows * gpu.multiprocessors;
    return PanelShape{threads, columns_each, rows,
                      size <= held ? size : std::clamp(held / 4 * 4, 4, kPanelRows)};
  };
  // Every warp repeats a row's bookkeeping, so four are quicker than eight, but hold only half as much.
  const PanelShape lean = with_threads(4 * kLanes);
  return batch == 1 && lean.panel_rows == size ? lean : with_threads(8 * kLanes);
}

template <class T>
Source panel_source(const PanelShape& shape) {
  return source_of("panel",
                   fmt::format("struct Shape {{\n  using Value = {};\n"
                               "  static constexpr int kRows = {}, kThreads = {}, kColumnsEach = {};\n}};\n",
                               kValueType<T>, shape.block_rows, shape.threads, shape.columns_each),
                   {"eliminate_panel<Shape>"});
}

template <class T>
Source steps_source() {
  return source_of("inverse_steps", fmt::format("using Value = {};\n", kValueType<T>),
                   {"load_rows<Value>", "add_up_columns<Value, false>", "clear_messages<Value>",
                    "take_factors<Value>", "store_rows<Value>", "add_up_columns<Value, true>"});
}

Plan plan_inversion(const InversionShape& shape) {
  return make_plan(inversion_graph(shape, inversion_steps(shape)), kOneWorker, Schedule::graph);
}

template std::span<const Tiling> tilings<float>();
template std::span<const Tiling> tilings<double>();
template Tiling choose_tiling<float>(Index, Index, Index, const GpuProperties&);
template Tiling choose_tiling<double>(Index, Index, Index, const GpuProperties&);
template struct ProductKernel<float>;
template struct ProductKernel<double>;
template Source small_inverse_source<float>(int);
template Source small_inverse_source<double>(int);
template PanelShape choose_panel<float>(int, Index, const GpuProperties&);
template PanelShape choose_panel<double>(int, Index, const GpuProperties&);
template Source panel_source<float>(const PanelShape&);
template Source panel_source<double>(const PanelShape&);
template Source steps_source<float>();
template Source steps_source<double>();

}  // namespace sprintnn::cuda::matrix
