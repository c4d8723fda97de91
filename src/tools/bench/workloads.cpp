#include "tools/bench/workloads.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "net/network_spec.hpp"

namespace sprintnn::bench {
namespace {

constexpr int kMostMembers = 1024;

/// From the widths of the input, the hidden layers and the output.
Network relu_network(const std::vector<int>& widths) {
  return make_mlp(widths.front(), std::span(widths).subspan(1, widths.size() - 2), widths.back(),
                  {.activation = Activation::relu});
}

Network picture_network(const MapShape& picture, const std::string& layers) {
  Network network(static_cast<int>(picture.size()));
  network.set_picture(picture);
  return build_network(layers, network, 0);
}

/// A few batches of points, so that each step has others than the last.
Workload grid_workload(std::string name, int axes, int log2, double growth, int outputs, Index batch) {
  constexpr Index kBatches = 20;
  const std::string layers =
      fmt::format("hashgrid:log2={}:growth={},dense:64,relu,dense:64,relu", log2, growth);
  return {std::move(name), build_network(layers, Network(axes), outputs), batch, false, kBatches * batch,
          kBatches};
}

std::optional<Workload> parse_shape(std::string_view name) {
  std::vector<int> widths;
  const char* const end = name.data() + name.size();
  for (const char* at = name.data(); at < end;) {
    const bool is_batch = at != name.data() && at[-1] == '@';
    int number = 0;
    at = std::from_chars(at, end, number).ptr;
    if (number <= 0) return std::nullopt;
    if (is_batch) {
      if (at != end || widths.size() < 2) return std::nullopt;
      return make_workload(std::string(name), relu_network(widths), number, true);
    }
    widths.push_back(number);
    if (at == end || (*at != '-' && *at != '@')) break;
    ++at;
  }
  return std::nullopt;
}

}  // namespace

std::span<const Workload> standard_workloads() {
  static const std::vector<Workload> workloads{
      {"table", relu_network({64, 128, 128, 10}), 256, true, 65536, 256},
      {"recipe", relu_network({64, 256, 256, 256, 10}), 256, true, 65536, 256},
      {"mnist", relu_network({784, 256, 256, 10}), 256, true, 65536, 256},
      {"field64", relu_network({32, 64, 64, 64, 16}), 262144, false, 262144, 20},
      {"field128", relu_network({32, 128, 128, 128, 128, 16}), 262144, false, 262144, 20},
      {"wide", relu_network({4096, 4096, 4096, 4096, 4096}), 8192, false, 8192, 5},
      {"digits",
       picture_network(
           {1, 29, 29},
           "conv:6:5:2,scaled-tanh,conv:50:5:2,scaled-tanh,dense:100,scaled-tanh,dense:10,scaled-tanh"),
       128, true, 32768, 256, 10000},
      {"colour",
       picture_network({3, 32, 32},
                       "conv:64:3:pad=1,relu,maxpool:2,conv:128:3:pad=1,relu,maxpool:2,conv:128:3:pad=1,relu,"
                       "globalpool,dense:10"),
       128, true, 512, 4},
      grid_workload("picture15", 2, 15, 1.5, 3, 262144),
      grid_workload("picture19", 2, 19, 1.45, 3, 262144),
      grid_workload("volume19", 3, 19, 1.38, 1, 262144),
      grid_workload("picture15-small", 2, 15, 1.5, 3, 16384)};
  return workloads;
}

Workload make_workload(std::string name, Network network, Index batch, bool classify) {
  constexpr Index kRows = 65536;
  const Index steps = std::clamp<Index>(kRows / batch, 8, 256);
  return {std::move(name), std::move(network), batch, classify, steps * batch, steps};
}

Workload find_workload(std::string_view name) {
  std::vector<std::string> names;
  for (const Workload& workload : standard_workloads()) {
    if (workload.name == name) return workload;
    names.push_back(workload.name);
  }
  if (std::optional<Workload> shape = parse_shape(name)) return *shape;
  if (const std::size_t mark = name.rfind("-x"); mark != std::string_view::npos) {
    Workload many = find_workload(name.substr(0, mark));
    many.name = name;
    const char* const end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + mark + 2, end, many.members);
    if (error == std::errc() && stop == end && many.members > 0 && many.members <= kMostMembers) return many;
  }
  fail<OptionError>(
      "there is no workload {}; use {}, burgers20, burgers64, or widths and a batch such as "
      "64-200-200-10@1000; "
      "table-x128 is that many members",
      in_quotes(name), fmt::join(names, ", "));
}

}  // namespace sprintnn::bench
