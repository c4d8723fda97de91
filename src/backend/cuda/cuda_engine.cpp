#include "backend/cuda/cuda_engine.hpp"

#include <algorithm>
#include <bit>
#include <future>
#include <utility>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/feed/mappings.hpp"
#include "backend/cuda/feed/sample_feed.hpp"
#include "backend/cuda/paths/ensemble/engine.hpp"
#include "backend/cuda/paths/ensemble/layout.hpp"
#include "backend/cuda/runtime/kernel_cache.hpp"

namespace sprintnn::cuda {
namespace {

/// Bounds the memory of a prediction's activations, and the time of its launch.
Index prediction_batch(const Shapes& shapes, Index rows) {
  constexpr Index kMostValues = Index{1} << 25U;
  return std::min(rows, round_up(kMostValues / round_up(shapes.widest, kTile), kTile));
}

class CudaEngine final : public SingleEngine {
 public:
  CudaEngine(EngineSpec spec, const Gpu& gpu, std::optional<PathKind> required)
      : spec_(std::move(spec)),
        gpu_(gpu),
        required_(required),
        feed_(gpu, spec_.input_map, shapes().embeddings),
        state_{make_state(true), make_state(spec_.training.has_value()),
               make_state(spec_.training.has_value())},
        workspace_{gpu,
                   shapes(),
                   spec_.precision,
                   {state_[0].as<float>(), state_[1].as<float>(), state_[2].as<float>()},
                   spec_.ranks} {
    // With a cold cache each program takes over a second to compile.
    auto predictor = std::async(std::launch::async, [this] { prepare_prediction(spec_.prediction_rows); });
    if (!shapes().embeddings.empty()) tables_.emplace(gpu, spec_);
    if (spec_.training) trainer_ = load(training_step(spec_), grid_passes(*spec_.training));
    predictor.get();
  }

  void write_state(State part, std::span<const float> values) override {
    state_[static_cast<int>(part)].upload(values.first(layer_parameters()));
    if (tables_) tables_->write(part, values.subspan(layer_parameters()));
    trainer_.stale = predictor_.stale = true;
  }

  std::vector<float> read_state(State part) override {
    std::vector<float> values(shapes().parameter_count);
    state_[static_cast<int>(part)].download(std::span(values).first(layer_parameters()));
    if (tables_) tables_->read(part, std::span(values).subspan(layer_parameters()));
    return values;
  }

  void bind(const Samples& samples) override {
    mapping_ = map_rows(spec_, samples, gpu_.properties(), feed_.room_for_records(samples));
    feed_.bind(samples, mapping_);
    // The host repacks data that outgrows the GPU, whatever was chosen.
    if (feed_.all_rows() == nullptr) mapping_ = divergence::Mapping::repack_epoch;
    // A caller who binds new rows for every step pays for the analysis ever more rarely.
    if (shapes().grid && std::has_single_bit(++binds_)) points_are_new_ = true;
  }

  double train_steps(const Steps& steps) override {
    // A rank may be late for a good reason, such as a checkpoint, so they meet before NCCL's time limit runs.
    on_any_rank(spec_.ranks, false);
    double loss = 0;
    for_each_job(steps, [&](const Job& job) { loss += trainer_.ready().train(job); });
    if (tables_) tables_->review_traffic();
    return spec_.ranks != nullptr ? sum_over(*spec_.ranks, static_cast<float>(loss)) : loss;
  }

  Timeline trace(const Steps& steps) override {
    Timeline timeline;
    for_each_job(steps, [&](const Job& job) { timeline = trainer_.ready().trace(job); });
    return timeline;
  }

  void start_prediction(const RowOrder& rows) override {
    const Index width = spec_.predicted_columns();
    output_count_ = rows.count * width;
    outputs_.reserve(output_count_ * sizeof(float));
    prepare_prediction(std::min(rows.count, feed_.piece_rows()));
    feed_.feed(rows, 0, rows.count, prediction_batch_,
               [&](const DeviceSamples& samples, const RowList& list, Index position) {
                 if (is_sharded()) tables_.value().fetch(feed_.samples(), rows, position, list.count, false);
                 predictor_.ready().launch({samples, list, nullptr, outputs_.as<float>() + position * width,
                                            nullptr, 1, static_cast<int>(prediction_batch_), 0, 0,
                                            tables_ ? tables_->lookups() : Lookups{}});
               });
  }

  void finish() override { gpu_.synchronize(); }

  std::span<const float> await_outputs() override {
    host_outputs_.resize(output_count_);
    outputs_.download<float>(host_outputs_);
    return host_outputs_;
  }

  [[nodiscard]] const Plan& plan() const override { return main_program().program->plan(); }
  [[nodiscard]] std::string_view path() const override { return name_of(main_program().path); }
  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> notes = main_program().program->notes();
    if (!spec_.training || spec_.ranks != nullptr) return notes;
    const KernelGraph graph = training_step(spec_)({});
    const bool asks_for_speed = spec_.schedule == Schedule::automatic || spec_.schedule == Schedule::fused;
    if (asks_for_speed && plan().schedule != Schedule::fused) {
      const Offer taken = best_offer(graph, facts(), {spec_.schedule, required_}).value();
      std::ranges::move(why_not_fused(graph, facts(), taken), std::back_inserter(notes));
    }
    if (const std::string why = ensemble::objection_to(spec_.network.training(*spec_.training),
                                                       spec_.precision, gpu_.properties());
        !why.empty())
      notes.push_back(fmt::format(
          "Several members would train one after another, and not in the ensemble kernel: {}.", why));
    return notes;
  }
  [[nodiscard]] std::optional<divergence::Mapping> mapping() const override { return mapping_; }

 private:
  struct LoadedProgram {
    std::unique_ptr<Program> program;
    PathKind path = PathKind::tiled;
    bool stale = true;

    Program& ready() {
      if (std::exchange(stale, false)) program->load_weights();
      return *program;
    }
  };

  [[nodiscard]] const Shapes& shapes() const { return spec_.network.shapes(); }
  [[nodiscard]] Index layer_parameters() const { return shapes().first_table; }
  [[nodiscard]] Buffer make_state(bool needed) const {
    return Buffer(gpu_, needed ? layer_parameters() * sizeof(float) : 0);
  }
  [[nodiscard]] const LoadedProgram& main_program() const { return spec_.training ? trainer_ : predictor_; }

  [[nodiscard]] bool is_sharded() const { return spec_.shards && !spec_.shards->tables.empty(); }

  /// A sharded table's rows change in every step, and so each is a job of its own.
  template <class Run>
  void for_each_job(const Steps& steps, Run run) {
    if (!is_sharded()) return feed_jobs(steps, run);
    const Index batch = spec_.training.value().batch;
    for (Index step = 0; step < std::ssize(steps.values); ++step) {
      const Index number = steps.order.count <= batch ? 0 : steps.first_batch + step;
      tables_.value().fetch(feed_.samples(), steps.order, number * batch,
                            std::min(batch, steps.order.count - number * batch), true);
      feed_jobs({steps.order, number, steps.values.subspan(step, 1)}, run);
    }
  }

  template <class Run>
  void feed_jobs(const Steps& steps, Run run) {
    const Training& training = spec_.training.value();
    const Index batch = training.batch;
    const bool repeats = steps.order.count <= batch;
    const Index first = steps.first_batch * batch;
    const Index count = std::min(std::ssize(steps.values) * batch, steps.order.count - first);
    const StepValues* const values = values_.upload(steps.values);
    predictor_.stale = true;
    if (std::exchange(points_are_new_, false)) {
      trainer_.program->map_points(
          divergence::sample_points(feed_.samples(), spec_.input_map, steps.order, batch),
          spec_.ablation.grid);
    }
    const Index piece = tables_ ? std::min(feed_.piece_rows(), tables_->most_rows()) : feed_.piece_rows();
    feed_.feed(steps.order, first, count, round_up(piece, batch),
               [&](const DeviceSamples& samples, const RowList& list, Index position) {
                 const Index length = repeats ? std::ssize(steps.values) : ceil_div(list.count, batch);
                 Job job{samples,
                         list,
                         values + position / batch,
                         nullptr,
                         nullptr,
                         static_cast<int>(length),
                         static_cast<int>(batch),
                         training.label_smoothing,
                         0};
                 if (tables_) job.lookups = tables_->lookups_for_training(job);
                 run(job);
               });
  }

  void prepare_prediction(Index rows) {
    rows =
        prediction_batch(shapes(), is_sharded() ? std::min(rows, EmbeddingTables::kMostFetchedRows) : rows);
    if (rows == prediction_batch_) return;
    predictor_ =
        load(prediction_step(spec_, rows), {.to_points = spec_.prediction == Prediction::input_gradient});
    prediction_batch_ = rows;
  }

  [[nodiscard]] DeviceFacts facts() const {
    DeviceFacts facts = facts_of(gpu_, feed_.any_kernel(), spec_.precision);
    facts.ranks = spec_.training ? spec_.training->ranks : 0;
    facts.ablation = spec_.ablation;
    return facts;
  }

  [[nodiscard]] LoadedProgram load(const StepLowering& step, const grid::Passes& passes) const {
    PlannedStep planned = plan_step(step, facts(), {spec_.schedule, required_});
    const PathKind path = planned.path;
    return {load_program(workspace_, std::move(planned), passes), path};
  }

  EngineSpec spec_;
  const Gpu& gpu_;
  std::optional<PathKind> required_;
  SampleFeed feed_;
  std::optional<EmbeddingTables> tables_;
  std::optional<divergence::Mapping> mapping_;
  std::array<Buffer, kStateParts> state_;
  Workspace workspace_;
  Buffer values_{gpu_};
  Buffer outputs_{gpu_};
  LoadedProgram trainer_;
  LoadedProgram predictor_;
  Index prediction_batch_ = 0;
  Index output_count_ = 0;
  unsigned binds_ = 0;
  bool points_are_new_ = false;
  std::vector<float> host_outputs_;
};

}  // namespace

bool is_compiled(const EngineSpec& spec, const GpuProperties& gpu) {
  const auto found = [&](const Source& source) { return find_compiled(source, gpu.target).has_value(); };
  if (!spec.members.empty()) return found(ensemble::training_source(spec, gpu));
  const StepLowering step =
      spec.training ? training_step(spec)
                    : prediction_step(spec, prediction_batch(spec.network.shapes(), spec.prediction_rows));
  return found(plan_step(step, usual_facts(gpu, spec.precision), {spec.schedule}).source);
}

std::unique_ptr<Engine> make_cuda_engine(EngineSpec spec, int ordinal, std::optional<PathKind> required) {
  if (!spec.members.empty()) return ensemble::make_engine(std::move(spec), Gpu::get(ordinal));
  return std::make_unique<CudaEngine>(std::move(spec), Gpu::get(ordinal), required);
}

}  // namespace sprintnn::cuda
