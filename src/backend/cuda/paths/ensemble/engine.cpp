#include "backend/cuda/paths/ensemble/engine.hpp"

#include <algorithm>
#include <future>
#include <numeric>
#include <utility>

#include "backend/cuda/feed/sample_feed.hpp"
#include "backend/cuda/paths/ensemble/member_memory.hpp"
#include "backend/cuda/paths/ensemble/plan.hpp"
#include "backend/cuda/paths/ensemble/source.hpp"
#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

/// Bounds the memory in which a launch's batches are sorted for the embeddings.
constexpr Index kMostSortedUses = Index{1} << 25U;

std::vector<KernelGraph> member_graphs(const EngineSpec& spec) {
  std::vector<KernelGraph> graphs;
  graphs.reserve(spec.members.size());
  for (const StepGraphs& member : spec.members) graphs.push_back(member.training(spec.training.value()));
  return graphs;
}

/// Returns the first member's plan. Those of the same sizes as the member before them are not checked again.
Plan check_plans(std::span<const KernelGraph> graphs, const Layout& layout) {
  for (std::size_t i = 1; i < graphs.size(); ++i) {
    if (graphs[i].shapes != graphs[i - 1].shapes || graphs[i].kernels.size() != graphs[i - 1].kernels.size())
      checked_plan(graphs[i], layout, layout.members[i].updates);
  }
  return checked_plan(graphs.front(), layout, layout.members.front().updates);
}

class EnsembleEngine final : public Engine {
 public:
  EnsembleEngine(EngineSpec spec, std::span<const KernelGraph> graphs, const Gpu& gpu)
      : spec_(std::move(spec)),
        training_(spec_.training.value()),
        gpu_(gpu),
        layout_(lay_out(graphs, spec_.precision, gpu.properties())),
        kernels_(kernels_for(layout_, spec_.planned_steps)),
        trainer_(start_loading(kernels_.training, true)),
        predictor_(start_loading(kernels_.prediction, spec_.prediction_rows > 0)),
        lister_(start_loading(lists_source(), true)),
        plan_(check_plans(graphs, layout_)),
        feed_(gpu, spec_.input_map, shapes().embeddings, SampleFeed::Records::if_possible),
        members_(gpu, spec_.members, layout_),
        unpacked_(graphs.size(), true),
        published_(gpu, layout_.wave * layout_.published_bytes()),
        spilled_(gpu, layout_.wave * layout_.spilled_bytes()),
        arguments_{.members = nullptr,
                   .blocks = layout_.blocks,
                   .row_blocks = layout_.row_blocks,
                   .chunks = layout_.chunks,
                   .panels = layout_.panels,
                   .published = published_.as<char>(),
                   .spilled = spilled_.as<char>(),
                   .spilled_quarters = layout_.spilled_quarters,
                   .outgrows_cache = layout_.outgrows_cache} {}

  void write_member(std::size_t member, State part, std::span<const float> values) override {
    members_.write(member, part, values);
    unpacked_[member] = true;
  }

  std::vector<float> read_member(std::size_t member, State part) override {
    return members_.read(member, part);
  }

  std::function<std::vector<float>()> keep_weights(std::size_t member) override {
    members_.keep_weights(member);
    return [this, member] { return members_.read_kept(member); };
  }

  void bind(const Samples& samples) override { feed_.bind(samples); }

  std::vector<double> train_members(std::span<const Steps> steps,
                                    const std::function<void()>& meanwhile) override {
    const StepValues* const values = upload_values(steps);
    const Index longest =
        std::ssize(std::ranges::max(steps, {}, [](const Steps& own) { return own.values.size(); }).values);
    const Index uses_each = std::ssize(shapes().embeddings) * std::ssize(steps) * training_.batch;
    const Index at_once = uses_each > 0 ? ceil_div(kMostSortedUses, uses_each) : longest;
    std::vector<double> sums(steps.size());
    for (Index done = 0; done < longest; done += at_once) {
      std::vector<Member> active = activate_steps(steps, values, done, at_once);
      with_rows(active, round_up(feed_.piece_rows(), training_.batch), [&](std::span<Member> ready) {
        if (uses_each > 0) sort_uses(ready);
        launch_training(ready);
        if (meanwhile) meanwhile();
        members_.add_losses(sums);
      });
    }
    return sums;
  }

  void predict_members(std::span<const RowOrder> rows) override {
    pack_written_weights();
    const Index width = shapes().outputs;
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
    with_rows(active, feed_.piece_rows(), [&](std::span<Member> ready) {
      launch_each(predictor_.get()[kPredictKernel], ready,
                  ceil_div(most_rows(ready), layout_.row_tiles_each * kTile),
                  {.threads = kThreads, .shared_bytes = layout_.prediction_bytes});
    });
    outputs_.download<float>(host_outputs_);
  }

  std::span<const float> member_outputs(std::size_t member) override { return member_outputs_[member]; }

  [[nodiscard]] std::size_t members_at_once() const override { return layout_.wave; }
  [[nodiscard]] const Plan& plan() const override { return plan_; }
  [[nodiscard]] std::string_view path() const override { return name_of(PathKind::ensemble); }
  Timeline trace(const Steps& steps) override {
    train(steps);
    return {};
  }

 private:
  [[nodiscard]] const Shapes& shapes() const { return spec_.network.shapes(); }

  /// Kernels that are sure to be needed compile side by side, and others at their first use.
  [[nodiscard]] std::shared_future<Module> start_loading(Source source, bool needed) const {
    return std::async(needed ? std::launch::async : std::launch::deferred,
                      [&gpu = gpu_, source = std::move(source)] { return Module(gpu, source); });
  }

  static Index most_rows(std::span<const Member> members) {
    return std::ranges::max_element(members, {}, [](const Member& own) { return own.job.list.count; })
        ->job.list.count;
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

  /// The members that have steps left after the first `done`, each with a job for up to `most` of them.
  std::vector<Member> activate_steps(std::span<const Steps> steps, const StepValues* values, Index done,
                                     Index most) {
    const Index batch = training_.batch;
    std::vector<Member> active;
    for (std::size_t index = 0; index < steps.size(); values += steps[index++].values.size()) {
      const Steps& own = steps[index];
      const Index count = std::min(most, std::ssize(own.values) - done);
      if (count <= 0) continue;
      const Index first = own.order.count > batch ? (own.first_batch + done) * batch : 0;
      Job& job = activate(index, own.order, first, std::min(count * batch, own.order.count - first), active);
      job.values = values + done;
      job.steps = static_cast<int>(count);
      job.batch = static_cast<int>(batch);
      job.label_smoothing = training_.label_smoothing;
      unpacked_[index] = false;
    }
    return active;
  }

  /// Gives the members their data and their lists of rows, and runs them: all together, or if the data does
  /// not stay on the GPU, each on one piece after another.
  void with_rows(std::span<Member> active, Index piece, const std::function<void(std::span<Member>)>& run) {
    if (active.empty()) return;
    const DeviceSamples* const samples = feed_.all_rows();
    if (samples == nullptr) {
      for (const Member& whole : active) {
        feed_.feed(whole.order, whole.first_position, whole.job.list.count, piece,
                   [&](const DeviceSamples& part, const RowList& list, Index position) {
                     std::array alone{piece_of(whole, part, list, position)};
                     run(alone);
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
    launch_each(lister_.get()[kListKernel], active, ceil_div(most_rows(active), kListThreads),
                {.threads = kListThreads});
    run(active);
  }

  [[nodiscard]] Member piece_of(Member member, const DeviceSamples& samples, const RowList& list,
                                Index position) const {
    Job& job = member.job;
    if (job.values == nullptr) {
      job.outputs += position * shapes().outputs;
    } else if (member.order.count > job.batch) {
      job.values += position / job.batch;
      job.steps = static_cast<int>(ceil_div(list.count, job.batch));
    }
    job.samples = samples;
    job.list = list;
    return member;
  }

  /// Launches `blocks` blocks for each member.
  void launch_each(Handle kernel, std::span<const Member> members, Index blocks, Grid grid, auto... more) {
    Arguments arguments = arguments_;
    arguments.members = launched_.upload(members);
    arguments.blocks = static_cast<int>(blocks);
    grid.blocks = std::ssize(members) * blocks;
    gpu_.launch(kernel, grid, arguments, more...);
  }

  void sort_uses(std::span<Member> members) {
    const Index blocks = ceil_div(most_rows(members), training_.batch) * std::ssize(shapes().embeddings);
    const Index each = blocks * training_.batch;
    const Index all = each * std::ssize(members);
    uses_.reserve(2 * all * sizeof(CodeUse));
    for (Index i = 0; i < std::ssize(members); ++i)
      members[i].job.lookups.uses = uses_.as<CodeUse>() + i * each;
    launch_each(lister_.get()[kSortKernel], members, blocks,
                {.threads = kListThreads, .shared_bytes = sort_bytes(kListThreads / kLanes)}, all);
  }

  void launch_training(std::span<const Member> members) {
    members_.reset();
    Arguments arguments = arguments_;
    arguments.members = launched_.upload(members);
    for (Index left = std::ssize(members); left > 0; left -= layout_.wave) {
      const Index count = std::min<Index>(left, layout_.wave);
      gpu_.launch(trainer_.get()[kTrainKernel],
                  {.blocks = count * layout_.blocks,
                   .threads = kThreads,
                   .shared_bytes = layout_.training_bytes,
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
  Kernels kernels_;
  std::shared_future<Module> trainer_;
  std::shared_future<Module> predictor_;
  std::shared_future<Module> lister_;
  Plan plan_;
  SampleFeed feed_;
  MemberMemory members_;
  std::vector<bool> unpacked_;
  Buffer published_;
  Buffer spilled_;
  Arguments arguments_;
  Buffer uses_{gpu_};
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
  const std::vector<KernelGraph> graphs = member_graphs(spec);
  return std::make_unique<EnsembleEngine>(std::move(spec), graphs, gpu);
}

Source training_source(const EngineSpec& spec, const GpuProperties& gpu) {
  return kernels_for(lay_out(member_graphs(spec), spec.precision, gpu), spec.planned_steps).training;
}

}  // namespace sprintnn::cuda::ensemble
