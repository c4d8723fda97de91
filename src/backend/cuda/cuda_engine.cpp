#include "backend/cuda/cuda_engine.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "backend/cuda/layered_program.hpp"
#include "backend/cuda/path_cost.hpp"
#include "backend/cuda/resident_program.hpp"

namespace sprintnn::cuda {
namespace {

/// Bounds the memory of the layered path's activations.
constexpr Index kLayeredPredictionBatch = 8192;

class CudaEngine final : public Engine {
 public:
  CudaEngine(EngineSpec spec, const Gpu& gpu, Path path)
      : spec_(std::move(spec)),
        gpu_(gpu),
        path_(path),
        order_module_(gpu, {"#include \"backend/cuda/kernels/order.cuh\"\n", {kListRows}}),
        state_{make_state(), make_state(), make_state()},
        workspace_{gpu,
                   spec_.network,
                   spec_.precision,
                   {state_[0].as<float>(), state_[1].as<float>(), state_[2].as<float>()},
                   {}} {
    spec_.scaling.shift.resize(round_up(spec_.network.inputs, kTile));
    spec_.scaling.scale.resize(round_up(spec_.network.inputs, kTile));
    workspace_.samples.shift = shift_.upload<float>(spec_.scaling.shift);
    workspace_.samples.scale = scale_.upload<float>(spec_.scaling.scale);
    // With a cold cache each program takes over a second to compile.
    auto predictor = std::async(std::launch::async, [this] { prepare_prediction(spec_.prediction_rows); });
    if (spec_.training) {
      batch_ = spec_.training->batch;
      trainer_.program = make_program(training_graph(spec_.network, *spec_.training), spec_.training);
    }
    predictor.get();
  }

  void write(State part, std::span<const float> values) override {
    state_[static_cast<int>(part)].upload(values);
    trainer_.stale = predictor_.stale = true;
  }

  std::vector<float> read(State part) override {
    std::vector<float> values(spec_.network.parameter_count());
    state_[static_cast<int>(part)].download<float>(values);
    return values;
  }

  void bind(const Samples& samples) override {
    workspace_.samples.floats = floats_.upload(samples.floats);
    workspace_.samples.bytes = bytes_.upload(samples.bytes);
    workspace_.samples.classes = classes_.upload(samples.classes);
    workspace_.samples.targets = targets_.upload(samples.targets);
    workspace_.samples.weights = weights_.upload(samples.weights);
  }

  double train(const Steps& steps) override {
    const Index first = steps.first_batch * batch_;
    const Index count = std::min(std::ssize(steps.values) * batch_, steps.order.count - first);
    predictor_.stale = true;
    return trainer_.ready().train(list_rows(steps.order, first, count), steps.values);
  }

  void predict(const RowOrder& rows) override {
    host_outputs_.resize(rows.count * spec_.network.outputs());
    if (rows.count == 0) return;
    prepare_prediction(rows.count);
    predictor_.ready().predict(list_rows(rows, 0, rows.count), outputs_.as<float>());
  }

  void finish() override { gpu_.synchronize(); }

  std::span<const float> outputs() override {
    outputs_.download<float>(host_outputs_);
    return host_outputs_;
  }

  [[nodiscard]] std::string schedule() const override { return trainer_.program->schedule(); }

 private:
  static constexpr const char* kListRows = "sprintnn::cuda::list_rows";

  struct LoadedProgram {
    std::unique_ptr<Program> program;
    bool stale = true;

    Program& ready() {
      if (std::exchange(stale, false)) program->load_weights();
      return *program;
    }
  };

  [[nodiscard]] Buffer make_state() const {
    return Buffer(gpu_, spec_.network.parameter_count() * sizeof(float));
  }

  void prepare_prediction(Index rows) {
    if (rows == predictor_rows_) return;
    outputs_.reserve(rows * spec_.network.outputs() * sizeof(float));
    predictor_ = {make_program(prediction_graph(spec_.network, rows), std::nullopt)};
    predictor_rows_ = rows;
  }

  RowList list_rows(const RowOrder& order, Index first, Index count) {
    if (order.is_contiguous()) return {nullptr, order.first + first, count};
    rows_.reserve(count * sizeof(unsigned));
    gpu_.launch(order_module_[kListRows], Grid::covering(count), order, first, count, rows_.as<unsigned>());
    return {rows_.as<unsigned>(), 0, count};
  }

  /// Fewer blocks fit in clusters than alone, so a plan with teams is made again for that many.
  [[nodiscard]] Plan plan_resident(const KernelGraph& graph) const {
    Machine machine = resident_machine(gpu_.properties());
    Plan plan = make_plan(graph, machine);
    const int team = plan.stages.front().team;
    if (team == 1) return plan;
    // A block that takes all the shared memory has a multiprocessor to itself, whichever kernel it runs.
    const Grid probe{.blocks = team, .shared_bytes = gpu_.properties().shared_bytes, .cluster = team};
    machine.workers = gpu_.resident_blocks(order_module_[kListRows], probe);
    machine.max_team = team;
    return make_plan(graph, machine);
  }

  [[nodiscard]] std::unique_ptr<Program> make_program(KernelGraph graph,
                                                      const std::optional<Training>& training) const {
    if (path_ != Path::layered) {
      const Plan plan = plan_resident(graph);
      auto layout = lay_out(plan, spec_.network, spec_.precision, gpu_.properties().shared_bytes);
      if (layout && (path_ == Path::resident || resident_is_faster(plan, spec_.precision))) {
        return std::make_unique<ResidentProgram>(workspace_, plan, std::move(*layout), training);
      }
    }
    if (!training) {
      graph = prediction_graph(spec_.network, std::min(graph.kernels.front().rows, kLayeredPredictionBatch));
    }
    return std::make_unique<LayeredProgram>(workspace_, std::move(graph), training);
  }

  EngineSpec spec_;
  const Gpu& gpu_;
  Path path_;
  Module order_module_;
  std::array<Buffer, kStateParts> state_;
  Workspace workspace_;
  Buffer shift_{gpu_};
  Buffer scale_{gpu_};
  Buffer floats_{gpu_};
  Buffer bytes_{gpu_};
  Buffer classes_{gpu_};
  Buffer targets_{gpu_};
  Buffer weights_{gpu_};
  Buffer rows_{gpu_};
  Buffer outputs_{gpu_};
  Index batch_ = 0;
  LoadedProgram trainer_;
  LoadedProgram predictor_;
  Index predictor_rows_ = 0;
  std::vector<float> host_outputs_;
};

}  // namespace

std::unique_ptr<Engine> make_cuda_engine(EngineSpec spec, int ordinal, Path path) {
  return std::make_unique<CudaEngine>(std::move(spec), Gpu::get(ordinal), path);
}

}  // namespace sprintnn::cuda
