#include "bench/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn::bench {
namespace {

std::optional<Workload> parse_shape(std::string_view name) {
  constexpr Index kRows = 65536;
  Workload workload{.name = std::string(name), .widths = {}, .classify = true};
  const char* const end = name.data() + name.size();
  for (const char* at = name.data(); at < end;) {
    const bool is_batch = at != name.data() && at[-1] == '@';
    int number = 0;
    at = std::from_chars(at, end, number).ptr;
    if (number <= 0) return std::nullopt;
    if (is_batch) {
      if (at != end || workload.widths.size() < 2) return std::nullopt;
      workload.batch = number;
      workload.steps = std::clamp<Index>(kRows / number, 8, 256);
      workload.rows = workload.steps * number;
      return workload;
    }
    workload.widths.push_back(number);
    if (at == end || (*at != '-' && *at != '@')) break;
    ++at;
  }
  return std::nullopt;
}

}  // namespace

std::span<const Workload> standard_workloads() {
  static const std::vector<Workload> workloads{
      {"table", {64, 128, 128, 10}, 256, true, 65536, 256},
      {"recipe", {64, 256, 256, 256, 10}, 256, true, 65536, 256},
      {"mnist", {784, 256, 256, 10}, 256, true, 65536, 256},
      {"field64", {32, 64, 64, 64, 16}, 262144, false, 262144, 20},
      {"field128", {32, 128, 128, 128, 128, 16}, 262144, false, 262144, 20},
      {"wide", {4096, 4096, 4096, 4096, 4096}, 8192, false, 8192, 5}};
  return workloads;
}

Workload find_workload(std::string_view name) {
  std::vector<std::string> names;
  for (const Workload& workload : standard_workloads()) {
    if (workload.name == name) return workload;
    names.push_back(workload.name);
  }
  if (std::optional<Workload> shape = parse_shape(name)) return *shape;
  fail<OptionError>("there is no workload {}; use {}, or widths and a batch such as 64-200-200-10@1000",
                    in_quotes(name), fmt::join(names, ", "));
}

}  // namespace sprintnn::bench
