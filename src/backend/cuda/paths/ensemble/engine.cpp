#include "backend/cuda/paths/ensemble/engine.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cuda/feed/sample_feed.hpp"
#include "backend/cuda/paths/ensemble/plan.hpp"
#include "backend/cuda/paths/ensemble/source.hpp"
#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

std::vector<DenseChain> member_chains(const EngineSpec& spec) {
  const KernelGraph common = spec.network.training(spec.training.value());
  std::vector<DenseChain> chains;
  for (const StepGraphs& member : spec.members) {
    const KernelGraph graph = member.training(*spec.training);
    if (!can_share_a_launch(common, graph))
      throw std::logic_error("members of one engine differ in more than their dropout");
    chains.push_back(match_dense_chain(graph).value());
  }
  return chains;
}

bool has_dropout(const DenseChain& chain) {
  return std::ranges::any_of(chain.links, [](const DenseChain::Link& link) { return link.dropout > 0; });
}

class EnsembleEngine final : public Engine {
 public:
  EnsembleEngine(EngineSpec spec, std::span<const DenseChain> chains, Layout layout, const Gpu& gpu)
      : spec_(std::move(spec)),
        training_(spec_.training.value()),
        gpu_(gpu),
        layout_(std::move(layout)),
        plan_(checked_plan(spec_.network.training(training_), layout_)),
        module_(gpu, source_for(layout_, std::ranges::any_of(chains, has_dropout))),
        feed_(gpu, spec_.input_map),
        parameters_(spec_.network.shapes().parameter_count),
        state_(gpu, chains.size() * kStateParts * parameters_ * sizeof(float)),
        packed_weights_(gpu, chains.size() * layout_.packed_bytes),
        counters_(gpu, chains.size() * sizeof(PhaseCounters)),
        host_losses_(chains.size() * losses_each()),
        losses_(gpu, std::span(host_losses_).size_bytes()),
        unpacked_(chains.size(), true) {
    for (const DenseChain& chain : chains) {
      const std::size_t index = members_.size();
      const auto part = [&](State which) { return state_.as<float>() + state_place(index, which); };
      Member& member = members_.emplace_back();
      member.state = {part(State::weights), part(State::first_moments), part(State::second_moments)};
      member.packed_weights = packed_weights_.as<char>() + index * layout_.packed_bytes;
      member.counters = counters_.as<PhaseCounters>() + index;
      member.losses = losses_.as<double>() + index * losses_each();
      std::ranges::transform(chain.links, std::begin(member.dropout), &DenseChain::Link::dropout);
    }
    published_.reserve(layout_.wave * layout_.published_bytes());
    spilled_.reserve(layout_.wave * layout_.spilled_bytes());
    arguments_ = {.members = nullptr,
                  .blocks = layout_.blocks,
                  .patches = patches_.upload<Patch>(layout_.patches),
                  .first_patches = first_patches_.upload<int>(layout_.first_patches),
                  .published = published_.as<char>(),
                  .spilled = spilled_.as<char>(),
                  .spilled_quarters = layout_.spilled_quarters};
  }

  void write_member(std::size_t member, State part, std::span<const float> values) override {
    state_.upload_at(state_place(member, part), values);
    unpacked_[member] = true;
  }

  std::vector<float> read_member(std::size_t member, State part) override {
    std::vector<float> values(parameters_);
    state_.download<float>(values, state_place(member, part));
    return values;
  }

  void bind(const Samples& samples) override { feed_.bind(samples); }

  std::vector<double> train_members(std::span<const Steps> steps,
                                    const std::function<void()>& meanwhile) override {
    const StepValues* values = upload_values(steps);
    const Index batch = training_.batch;
    std::vector<Member> active;
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const Steps& own = steps[index];
      if (own.values.empty()) continue;
      const Index first = own.first_batch * batch;
      Job& job = activate(index, own.order, first,
                          std::min(std::ssize(own.values) * batch, own.order.count - first), active);
      job.values = std::exchange(values, values + own.values.size());
      job.steps = static_cast<int>(own.values.size());
      job.batch = static_cast<int>(batch);
      job.label_smoothing = training_.label_smoothing;
      unpacked_[index] = false;
    }
    std::vector<double> sums(steps.size());
    with_rows(active, round_up(feed_.piece_rows(), batch), [&](std::span<const Member> ready) {
      launch_training(ready);
      if (meanwhile) meanwhile();
      losses_.download<double>(host_losses_);
      for (std::size_t i = 0; i < host_losses_.size(); ++i) sums[i / losses_each()] += host_losses_[i];
    });
    return sums;
  }

  void predict_members(std::span<const RowOrder> rows) override {
    pack_written_weights();
    const Index width = layout_.chain.outputs();
    host_outputs_.resize(width * std::transform_reduce(rows.begin(), rows.end(), Index{0}, std::plus(),
                                                       std::mem_fn(&RowOrder::count)));
    outputs_.reserve(std::span(host_outputs_).size_bytes());
    std::vector<Member> active;
    member_outputs_.clear();
    Index place = 0;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const Index count = rows[index].count;
      member_outputs_.emplace_back(host_outputs_.data() + place, count * width);
      if (count == 0) continue;
      Job& job = activate(index, rows[index], 0, count, active);
      job.outputs = outputs_.as<float>() + std::exchange(place, place + count * width);
      job.batch = static_cast<int>(count);
    }
    with_rows(active, feed_.piece_rows(), [&](std::span<const Member> ready) {
      launch_over_rows(kPredictKernel, ready, layout_.row_tiles_each * kTile,
                       {.threads = kThreads, .shared_bytes = layout_.prediction_bytes()});
    });
    outputs_.download<float>(host_outputs_);
  }

  std::span<const float> member_outputs(std::size_t member) override { return member_outputs_[member]; }

  [[nodiscard]] const Plan& plan() const override { return plan_; }
  [[nodiscard]] std::string_view path() const override { return name_of(PathKind::ensemble); }
  Timeline trace(const Steps& steps) override {
    train(steps);
    return {};
  }

 private:
  [[nodiscard]] std::size_t losses_each() const { return std::size_t{kPatchWarps} * layout_.blocks; }
  [[nodiscard]] std::size_t state_place(std::size_t member, State part) const {
    return (member * kStateParts + static_cast<int>(part)) * parameters_;
  }

  /// Uploads the steps' values, member after member. Those of a large ensemble take a megabyte, so they go
  /// through pinned memory.
  const StepValues* upload_values(std::span<const Steps> steps) {
    std::size_t count = 0;
    for (const Steps& own : steps) count += own.values.size();
    if (count > staged_room_) {
      staged_values_ = gpu_.allocate_pinned(count * sizeof(StepValues));
      staged_room_ = count;
    }
    auto* const staged = static_cast<StepValues*>(staged_values_.get());
    StepValues* end = staged;
    for (const Steps& own : steps) end = std::ranges::copy(own.values, end).out;
    return values_.upload<StepValues>({staged, count});
  }

  Job& activate(std::size_t index, const RowOrder& order, Index first, Index count,
                std::vector<Member>& active) const {
    Member& member = active.emplace_back(members_[index]);
    member.order = order;
    member.first_position = first;
    member.job.list.count = count;
    return member.job;
  }

  /// Gives the members their data and their lists of rows, and runs them: all together, or if the data does
  /// not stay on the GPU, each on one piece after another.
  void with_rows(std::span<Member> active, Index piece,
                 const std::function<void(std::span<const Member>)>& run) {
    if (active.empty()) return;
    const DeviceSamples* const samples = feed_.all_rows();
    if (samples == nullptr) {
      for (const Member& whole : active) {
        feed_.feed(whole.order, whole.first_position, whole.job.list.count, piece,
                   [&](const DeviceSamples& part, const RowList& list, Index position) {
                     run(std::array{piece_of(whole, part, list, position)});
                   });
      }
      return;
    }
    Index listed = 0;
    for (const Member& member : active) listed += member.job.list.count;
    lists_.reserve(listed * sizeof(unsigned));
    const unsigned* list = lists_.as<unsigned>();
    for (Member& member : active) {
      member.job.samples = *samples;
      member.job.list.rows = std::exchange(list, list + member.job.list.count);
    }
    launch_over_rows(kListKernel, active, 256, {.threads = 256});
    run(active);
  }

  [[nodiscard]] Member piece_of(Member member, const DeviceSamples& samples, const RowList& list,
                                Index position) const {
    Job& job = member.job;
    if (job.values == nullptr) {
      job.outputs += position * layout_.chain.outputs();
    } else if (member.order.count > job.batch) {
      job.values += position / job.batch;
      job.steps = static_cast<int>(ceil_div(list.count, job.batch));
    }
    job.samples = samples;
    job.list = list;
    return member;
  }

  /// Launches a block for every `rows_each` of each member's rows.
  void launch_over_rows(const char* kernel, std::span<const Member> members, int rows_each, Grid grid) {
    Index most = 0;
    for (const Member& member : members) most = std::max(most, member.job.list.count);
    Arguments arguments = arguments_;
    arguments.members = launched_.upload(members);
    arguments.blocks = static_cast<int>(ceil_div(most, rows_each));
    grid.blocks = std::ssize(members) * arguments.blocks;
    gpu_.launch(module_[kernel], grid, arguments);
  }

  void launch_training(std::span<const Member> members) {
    counters_.fill(0);
    losses_.fill(0);
    Arguments arguments = arguments_;
    arguments.members = launched_.upload(members);
    for (Index left = std::ssize(members); left > 0; left -= layout_.wave) {
      const Index count = std::min<Index>(left, layout_.wave);
      gpu_.launch(module_[kTrainKernel],
                  {.blocks = count * layout_.blocks,
                   .threads = kThreads,
                   .shared_bytes = layout_.training_bytes(),
                   .cooperative = true},
                  arguments);
      arguments.members += count;
    }
  }

  void pack_written_weights() {
    std::vector<Member> written;
    for (std::size_t index = 0; index < members_.size(); ++index) {
      if (unpacked_[index]) written.push_back(members_[index]);
      unpacked_[index] = false;
    }
    if (!written.empty()) launch_training(written);
  }

  EngineSpec spec_;
  Training training_;
  const Gpu& gpu_;
  Layout layout_;
  Plan plan_;
  Module module_;
  SampleFeed feed_;
  std::size_t parameters_;
  Buffer state_;
  Buffer packed_weights_;
  Buffer counters_;
  std::vector<double> host_losses_;
  Buffer losses_;
  std::vector<bool> unpacked_;
  /// Their jobs are empty, and are filled in for each launch.
  std::vector<Member> members_;
  Arguments arguments_{};
  Buffer patches_{gpu_};
  Buffer first_patches_{gpu_};
  Buffer published_{gpu_};
  Buffer spilled_{gpu_};
  Buffer launched_{gpu_};
  Buffer lists_{gpu_};
  Buffer values_{gpu_};
  Buffer outputs_{gpu_};
  Owned staged_values_;
  std::size_t staged_room_ = 0;
  std::vector<float> host_outputs_;
  std::vector<std::span<const float>> member_outputs_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(EngineSpec spec, const Gpu& gpu) {
  const std::vector<DenseChain> chains = member_chains(spec);
  std::optional<Layout> layout = lay_out(spec.network.training(*spec.training),
                                         static_cast<int>(chains.size()), spec.precision, gpu.properties());
  if (!layout) throw std::logic_error("the GPU's ensemble path does not take this step");
  return std::make_unique<EnsembleEngine>(std::move(spec), chains, std::move(*layout), gpu);
}

}  // namespace sprintnn::cuda::ensemble
