#include "backend/cuda/paths/conv/chain.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "backend/cuda/paths/conv/operations.hpp"
#include "backend/cuda/paths/conv/sharing.hpp"

namespace sprintnn::cuda::conv {
namespace {

constexpr int kChainWarps = 16;

/// The stages during which a tensor is in shared memory.
struct Stay {
  int first = 0;
  int last = 0;
  bool fetched = false;
  Index start = 0;  ///< In lines, for one pack.
};

class ChainWriter {
 public:
  ChainWriter(const Plan& plan, const Group& group, Precision precision)
      : plan_(plan), precision_(precision), weights_(plan.graph, precision) {
    for (const KernelId id : group.kernels) {
      const Kernel& kernel = plan.graph.kernels[id];
      if (const auto* shift = std::get_if<op::Shift>(&kernel.operation)) most_shift_ = shift->most;
      if (is_on_maps(plan.graph, kernel)) stages_.push_back(&kernel);
    }
    gathers_ = std::holds_alternative<op::GatherInputs>(plan.first_kernel(group).operation);
    if (!gathers_) fixed_bytes_ += Index{kChainWarps} * kFragmentBytes;
    for (const Kernel* kernel : stages_) fixed_bytes_ += weights_of(*kernel).second;
    find_stays();
    place_maps();
  }

  /// What the job, a gradient's scratch and the weights take of shared memory, however many packs there are.
  [[nodiscard]] Index fixed_bytes() const { return fixed_bytes_; }
  [[nodiscard]] Index pack_bytes() const { return lines_ * kLineBytes; }
  [[nodiscard]] const std::vector<TensorId>& stored() const { return stored_; }

  /// Declares the stages as `name` and a number, and returns the chain's steps.
  std::vector<std::string> write(std::string& source, const std::string& name, const Load& load) {
    packs_ = load.packs;
    std::vector<std::string> fetches;
    std::vector<std::string> steps;
    for (const auto& [id, stay] : stays_) {
      if (stay.fetched) fetches.push_back(fmt::format("Fetch<{}, {}>", in_memory(id), on_chip(id)));
    }
    Index weights_end = fixed_bytes_;
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      const auto [packed, bytes] = weights_of(*stages_[stage]);
      const std::string weights = bytes > 0 ? fmt::format("OnChip<{}>", weights_end -= bytes) : "Nowhere";
      if (bytes > 0) fetches.push_back(fmt::format("FetchWeights<{}, {}, {}>", packed, weights, bytes));
      source += fmt::format("struct {}_{} {{\n{}}};\n", name, stage, setting(stage, weights, load));
      steps.push_back(fmt::format("Stage<{}_{}>", name, stage));
      for (const auto& [id, stay] : stays_) {
        if (!stay.fetched && stay.first == stage && !is_local(id))
          steps.push_back(fmt::format("Keep<{}, {}>", on_chip(id), in_memory(id)));
      }
    }
    steps.insert(steps.begin(), fetches.begin(), fetches.end());
    return steps;
  }

 private:
  [[nodiscard]] bool is_maps(TensorId id) const {
    return id != kNoTensor && !plan_.graph.tensors[id].maps.empty();
  }
  [[nodiscard]] bool is_local(TensorId id) const { return plan_.placements[id].place == Place::on_chip; }
  [[nodiscard]] Index width(TensorId id) const { return plan_.graph.tensors[id].columns; }

  /// Where they start among the packed weights, and their bytes.
  [[nodiscard]] std::pair<Index, Index> weights_of(const Kernel& kernel) const {
    const bool forward = std::holds_alternative<op::SlideWindow>(kernel.operation);
    if (!forward && !std::holds_alternative<op::SlideWindowBackward>(kernel.operation)) return {};
    const LayerLayout& layer = weights_.layers[roles_of(plan_, kernel).layer];
    if (layer.taps == 0) return {};
    return {(forward ? layer.forward_tiles : layer.backward_tiles) * operand_bytes(precision_),
            filter_bytes(layer, forward, precision_)};
  }

  /// A tensor from outside is fetched during the first stage, which reads its own from memory. One that only
  /// leaves the chain is written straight to memory.
  void find_stays() {
    std::map<TensorId, int> writers;
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      for (const Access& read : stages_[stage]->reads) {
        if (stage == 0 || !is_maps(read.tensor)) continue;
        const bool own = writers.contains(read.tensor);
        stays_[read.tensor] = {own ? writers[read.tensor] : 0, stage, !own};
      }
      for (const Access& write : stages_[stage]->writes) {
        writers[write.tensor] = stage;
        if (is_maps(write.tensor) && is_local(write.tensor)) stays_[write.tensor] = {stage, stage};
      }
    }
  }

  /// The largest first, each as low as those that it meets allow.
  void place_maps() {
    std::vector<TensorId> order;
    order.reserve(stays_.size());
    for (const auto& [id, stay] : stays_) order.push_back(id);
    std::ranges::stable_sort(order, std::greater(), [&](TensorId id) { return width(id); });
    for (auto next = order.begin(); next != order.end(); ++next) {
      Stay& own = stays_[*next];
      const auto is_in_the_way = [&](TensorId id) {
        const Stay& other = stays_[id];
        return other.first <= own.last && own.first <= other.last && other.start < own.start + width(*next) &&
               own.start < other.start + width(id);
      };
      for (auto found = next; (found = std::find_if(order.begin(), next, is_in_the_way)) != next;)
        own.start = stays_[*found].start + width(*found);
      lines_ = std::max(lines_, own.start + width(*next));
    }
  }

  [[nodiscard]] std::string on_chip(TensorId id) const {
    return fmt::format("OnChip<{}>", fixed_bytes_ + stays_.at(id).start * packs_ * kLineBytes);
  }

  std::string in_memory(TensorId id) {
    if (std::ranges::count(stored_, id) == 0) stored_.push_back(id);
    return fmt::format("InMemory<{}, {}>", std::ranges::find(stored_, id) - stored_.begin(), width(id));
  }

  std::string setting(int stage, const std::string& weights, const Load& load) {
    const Roles roles = roles_of(plan_, *stages_[stage]);
    const auto place = [&](TensorId id) -> std::string {
      if (!is_maps(id)) return "Nowhere";
      return stays_.contains(id) && (stage > 0 || !stays_[id].fetched) ? on_chip(id) : in_memory(id);
    };
    const bool from_data = gathers_ && stage == 0;
    const TensorId rows = is_maps(roles.first) ? roles.result : roles.first;
    SourceText text;
    text.line("  using Operation = {};",
              from_data ? fmt::format("FromData<{}, {}>", maps_type(plan_.graph.shapes.picture), most_shift_)
                        : operation_type(plan_, *stages_[stage], load));
    for (const auto& [role, id] : {std::pair{"First", roles.first},
                                   {"Second", roles.second},
                                   {"Result", roles.result},
                                   {"Slope", roles.slope}})
      text.line("  using {} = {};", role, place(id));
    text.line("  using Weights = {};\n  using Rows = {};", weights,
              from_data || is_maps(rows) ? "Nowhere" : in_memory(rows));
    text.line("  static constexpr float kGate = {:a}F;", roles.gate);
    return text.text;
  }

  const Plan& plan_;
  Precision precision_;
  PackedLayout weights_;
  std::vector<const Kernel*> stages_;
  bool gathers_ = false;
  int most_shift_ = 0;
  std::map<TensorId, Stay> stays_;
  std::vector<TensorId> stored_;
  Index fixed_bytes_ = kChainJobBytes;
  Index lines_ = 0;
  Index packs_ = 1;
};

}  // namespace

std::optional<Chain> lay_out_chain(const Plan& plan, const Group& group, Precision precision,
                                   const GpuProperties& gpu) {
  ChainWriter writer(plan, group, precision);
  const Index room = (gpu.shared_bytes - writer.fixed_bytes()) / writer.pack_bytes();
  if (room < 1) return std::nullopt;
  const Index each = group.cuts[0].back().count * packs_in_tile(precision) / group.team;
  const Index packs = ceil_div(each, ceil_div(each, room));
  const std::string name = fmt::format("Chain{}", group.kernels.front());
  std::string source = "namespace sprintnn::cuda::conv {\n";
  const std::vector<std::string> steps = writer.write(source, name, {precision, kChainWarps, packs});
  if (writer.stored().size() > kMostChainTensors) return std::nullopt;
  source += fmt::format("using {} = Chain<{}, {}, {}, {}>;\n}}\n", name, formula_name(name_of(precision)),
                        kChainWarps, packs, fmt::join(steps, ", "));
  return Chain{std::move(source),
               fmt::format("conv::run_chain<conv::{}>", name),
               {.blocks = Index{group.task_count()} * group.team,
                .threads = kChainWarps * kLanes,
                .shared_bytes = static_cast<int>(writer.fixed_bytes() + packs * writer.pack_bytes())},
               static_cast<int>(packs) * kTile / packs_in_tile(precision),
               writer.stored()};
}

}  // namespace sprintnn::cuda::conv
