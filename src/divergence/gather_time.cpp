#include "divergence/gather_time.hpp"

#include <algorithm>
#include <numeric>

namespace sprintnn::divergence {
namespace {

/// DRAM delivers two sectors at a time.
constexpr Index kBurstBytes = 64;

constexpr double kSectorTime = 1e-3;  // For one multiprocessor.
constexpr double kScatteredBurstTime = 3e-5;
constexpr double kConsecutiveByteTime = 1 / 3e6;
/// The steps prefetch, and so hide the rest of DRAM's time behind their arithmetic.
constexpr double kExposedShare = 0.5;
/// Targets in an array of their own are not prefetched with the features, which small batches notice.
constexpr double kSecondMissTime = 0.3;
constexpr double kCopiedValueTime = 4e-6;
constexpr double kAllocationTime = 300;

/// The arrays of a record count once.
std::span<const RowLayout> allocations(std::span<const RowLayout> arrays) {
  return arrays.front().pitch != 0 ? arrays.first(1) : arrays;
}

double bytes_of_row(std::span<const RowLayout> arrays) {
  Index bytes = 0;
  for (const RowLayout& array : allocations(arrays)) bytes += array.row_bytes();
  return static_cast<double>(bytes);
}

double bursts_of_row(std::span<const RowLayout> arrays) {
  Index covered = 0;
  for (const RowLayout& array : allocations(arrays)) {
    const Index bytes = array.row_bytes();
    covered +=
        array.column_major ? array.columns * kBurstBytes : bytes + kBurstBytes - std::gcd(bytes, kBurstBytes);
  }
  return static_cast<double>(covered) / kBurstBytes;
}

double missed_share(std::span<const RowLayout> arrays, const Usage& usage) {
  // Data that every multiprocessor reads is kept in both halves of the cache.
  const double room = static_cast<double>(usage.cache_bytes) / 2;
  return std::max(0.0, 1 - room / (bytes_of_row(arrays) * static_cast<double>(arrays.front().rows)));
}

double dram_time(std::span<const RowLayout> arrays, double rows, const Usage& usage) {
  return kScatteredBurstTime * rows * bursts_of_row(arrays) * missed_share(arrays, usage);
}

}  // namespace

double request_time(double sectors, const Usage& usage) {
  return kSectorTime * sectors /
         static_cast<double>(std::min<Index>(usage.multiprocessors, tiles_in(usage.batch)));
}

double scattered_time(std::span<const RowLayout> arrays, double rows, const Usage& usage) {
  const bool apart = allocations(arrays).size() > 1;
  return kExposedShare * dram_time(arrays, rows, usage) +
         (apart ? kSecondMissTime * missed_share(arrays, usage) : 0);
}

double consecutive_time(std::span<const RowLayout> arrays, const Usage& usage) {
  return kExposedShare * kConsecutiveByteTime * static_cast<double>(usage.batch) * bytes_of_row(arrays) *
         missed_share(arrays, usage);
}

double copy_time(const GatherSite& site) {
  const RowLayout& record = site.records.front();
  return kAllocationTime + kCopiedValueTime * static_cast<double>(record.rows * record.pitch);
}

double repack_time(const GatherSite& site, const Usage& usage) {
  const auto rows = static_cast<double>(usage.batch);
  return kCopiedValueTime * rows * site.records.front().pitch + dram_time(site.arrays, rows, usage);
}

}  // namespace sprintnn::divergence
