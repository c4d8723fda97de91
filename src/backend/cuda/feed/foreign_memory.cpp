#include "backend/cuda/feed/foreign_memory.hpp"

#include <algorithm>

namespace sprintnn::cuda {
namespace {

constexpr const char* kScanColumns = "sprintnn::cuda::scan_columns";
constexpr const char* kPickRows = "sprintnn::cuda::pick_rows";

}  // namespace

Source ForeignMemory::source() {
  return {"#include \"backend/cuda/kernels/columns.cuh\"\n", {kScanColumns, kPickRows}};
}

ForeignMemory::ForeignMemory(int ordinal) : gpu_(Gpu::get(ordinal)) {
  const Gpu::Scope scope(gpu_);
  check(driver().synchronize(nullptr), "wait for a tensor");
}

void ForeignMemory::download(const void* source, std::span<std::byte> destination) const {
  gpu_.download(destination.data(), source, destination.size());
  gpu_.synchronize();
}

std::vector<ColumnScan> ForeignMemory::scan(const StridedRows& table) const {
  constexpr Index kThreads = 1 << 16U;
  constexpr Index kFewestRowsEach = 32;
  const auto stripes =
      static_cast<int>(std::max<Index>(1, std::min(kThreads / table.columns, table.rows / kFewestRowsEach)));
  std::vector<ColumnScan> parts(Index{stripes} * table.columns);
  const Buffer buffer(gpu_, std::span(parts).size_bytes());
  const Module module(gpu_, source());
  gpu_.launch(module[kScanColumns], Grid::covering(std::ssize(parts)), table, stripes,
              buffer.as<ColumnScan>());
  buffer.download<ColumnScan>(parts);

  std::vector<ColumnScan> columns;
  for (auto part = parts.begin(); part != parts.end(); part += stripes) {
    ColumnScan& all = columns.emplace_back(*part);
    for (const ColumnScan& next : std::span(part + 1, stripes - 1)) {
      all.sum += next.sum;
      all.squares += next.squares;
      all.least = std::min(all.least, next.least);
      all.greatest = std::max(all.greatest, next.greatest);
      all.missing += next.missing;
      all.whole_numbers = all.whole_numbers && next.whole_numbers;
    }
  }
  return columns;
}

std::vector<float> ForeignMemory::pick(const StridedRows& table, const RowOrder& rows) const {
  std::vector<float> picked(rows.count * table.columns);
  const Buffer buffer(gpu_, std::span(picked).size_bytes());
  const Module module(gpu_, source());
  gpu_.launch(module[kPickRows], Grid::covering(std::ssize(picked)), table, rows, buffer.as<float>());
  buffer.download<float>(picked);
  return picked;
}

}  // namespace sprintnn::cuda
