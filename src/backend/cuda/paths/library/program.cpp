#include "backend/cuda/paths/library/program.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/cuda/kernels/library/arguments.hpp"
#include "backend/cuda/paths/library/cublas.hpp"
#include "backend/cuda/paths/library/source.hpp"
#include "backend/cuda/paths/path.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::library {
namespace {

/// Leaves room for the column of ones, and keeps every row on a 128-byte line.
int pitch_for(Index columns) { return static_cast<int>(round_up(round_up(columns, kTile) + 1, 64)); }

class LibraryProgram final : public Program {
 public:
  LibraryProgram(const Workspace& workspace, Plan plan, const Source& source)
      : Program(workspace, std::move(plan)),
        padded_rows_(static_cast<int>(round_up(plan_.graph.batch(), kTile))),
        routines_(plan_, workspace.precision),
        module_(workspace.gpu, source),
        cublas_(workspace.gpu),
        losses_(allocate_losses(padded_rows_)) {
    allocate_tensors();
    for (KernelId id = 0; id < std::ssize(plan_.graph.kernels); ++id) launches_.push_back(prepare(id));
  }

  void load_weights() override {
    for (int layer = 0; layer < workspace_.shapes.depth(); ++layer)
      update(module_[routines_.updates[layer]], layer, {}, {});
  }

  void launch(const Job& job) override {
    for (int step = 0; step < job.steps; ++step) {
      for (KernelId id = 0; id < std::ssize(launches_); ++id) {
        if (launches_[id].product) launches_[id].product->run();
        if (launches_[id].routine != nullptr) run_routine(id, {job, step, padded_rows_});
      }
    }
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    return {
        "cuBLASLt does the products, adding biases and applying ReLU in its epilogues; one kernel for each "
        "layer applies the optimiser."};
  }

 private:
  /// One of the graph's kernels: a product, a routine of ours, or the one and then the other.
  struct Launch {
    std::optional<MatrixProduct> product;
    Handle routine = nullptr;
    Matrix sums{};
  };

  [[nodiscard]] std::vector<int> stamp_groups() const override { return {}; }

  Matrix allocate(Index rows, Index columns, bool operand) {
    const Index element_bytes = operand && workspace_.precision == Precision::bf16 ? 2 : 4;
    memory_.emplace_back(workspace_.gpu, round_up(rows, kTile) * pitch_for(columns) * element_bytes);
    return {memory_.back().as<void>(), static_cast<int>(columns), pitch_for(columns)};
  }

  void allocate_tensors() {
    tensors_.resize(plan_.graph.tensors.size());
    Index most_sums = 0;
    for (const Kernel& kernel : plan_.graph.kernels) {
      most_sums = std::max(most_sums, round_up(kernel.rows, kTile) * pitch_for(kernel.columns));
      const auto* gather = std::get_if<op::GatherTargets>(&kernel.operation);
      // A loss gathers its own targets.
      if (kernel.domain != Domain::rows || (gather != nullptr && !routines_.is_operand[gather->targets]))
        continue;
      for (const Access& write : kernel.writes) {
        const Matrix matrix = tensors_[write.tensor] =
            allocate(padded_rows_, kernel.columns, routines_.is_operand[write.tensor]);
        if (routines_.is_operand[write.tensor])
          workspace_.gpu.launch(module_[routines_.mark_biases], Grid::covering(padded_rows_), matrix,
                                padded_rows_);
      }
    }
    sums_.reserve(most_sums * sizeof(float));
    for (int layer = 0; layer < workspace_.shapes.depth(); ++layer) {
      const LayerShape& shape = workspace_.shapes.layers[layer];
      weights_.push_back(allocate(shape.outputs, shape.inputs, true));
      biases_.push_back(allocate(1, shape.outputs, false).values);
    }
  }

  [[nodiscard]] Factor factor(const Matrix& matrix, Index rows, bool operand = true) const {
    return {matrix.values, operand ? workspace_.precision : Precision::fp32, round_up(rows, kTile),
            round_up(matrix.columns, kTile), matrix.pitch};
  }

  [[nodiscard]] Launch prepare(KernelId id) const {
    const Kernel& kernel = plan_.graph.kernels[id];
    Launch launch;
    launch.sums = {sums_.as<void>(), static_cast<int>(kernel.columns), pitch_for(kernel.columns)};
    if (!routines_.names[id].empty()) launch.routine = module_[routines_.names[id]];
    const auto rows = [&](TensorId tensor) {
      return factor(tensors_[tensor], padded_rows_, routines_.is_operand[tensor]);
    };
    const auto weights = [&](int layer) {
      return factor(weights_[layer], workspace_.shapes.layers[layer].outputs);
    };
    const Factor sums = factor(launch.sums, kernel.rows, false);
    std::visit(Overloaded{[&](const op::Dense& o) {
                            const bool finished = finishes_in_product(plan_, o);
                            launch.product.emplace(
                                cublas_, rows(o.input), weights(o.layer).transpose(),
                                finished ? rows(o.output) : sums,
                                Epilogue{biases_[o.layer], finished && o.activation == Activation::relu});
                          },
                          [&](const op::DenseBackward& o) {
                            launch.product.emplace(cublas_, rows(o.delta), weights(o.layer),
                                                   rows(o.input_delta));
                          },
                          [&](const op::Update& o) {
                            Factor with_ones = rows(o.input);
                            with_ones.columns += kTile;
                            launch.product.emplace(cublas_, rows(o.delta).transpose(), with_ones, sums);
                          },
                          // The others have no product, and `Routines` has refused any that it does not know.
                          [](const auto&) {}},
               kernel.operation);
    return launch;
  }

  void update(Handle routine, int layer, const Batch& batch, const Matrix& gradient) const {
    const LayerShape& shape = workspace_.shapes.layers[layer];
    const DeviceState& all = workspace_.state;
    const DeviceState own{all.weights + shape.weights, all.first + shape.weights, all.second + shape.weights};
    workspace_.gpu.launch(routine, Grid::covering(Index{shape.outputs} * (shape.inputs + 1)), batch, gradient,
                          shape.outputs, own, shape.weight_rule, shape.bias_rule, weights_[layer],
                          biases_[layer]);
  }

  void run_routine(KernelId id, const Batch& batch) const {
    const Kernel& kernel = plan_.graph.kernels[id];
    const Launch& launch = launches_[id];
    const auto over = [&](Index threads_per_row, auto... arguments) {
      workspace_.gpu.launch(launch.routine, Grid::covering(padded_rows_ * threads_per_row), batch,
                            arguments...);
    };
    const Index runs = ceil_div(kernel.columns, kRun);
    std::visit(Overloaded{[&](const op::GatherInputs& o) { over(runs, tensors_[o.inputs]); },
                          [&](const op::GatherTargets& o) { over(runs, tensors_[o.targets]); },
                          [&](const op::Dense& o) {
                            over(runs, launch.sums, o.layer, o.dropout, tensors_[o.output],
                                 o.slope != kNoTensor ? tensors_[o.slope] : Matrix{});
                          },
                          [&](const op::LossGradient& o) {
                            over(kLanes, tensors_[o.outputs], tensors_[o.delta], losses_);
                          },
                          [&](const op::DenseBackward& o) {
                            const bool gated = plan_.is_recomputed(o.slope);
                            over(runs, tensors_[o.input_delta], tensors_[plan_.read_in_place_of(o.slope)],
                                 gated ? o.gate : 0.0F);
                          },
                          [&](const op::Update& o) { update(launch.routine, o.layer, batch, launch.sums); },
                          [&](const op::StoreOutputs& o) { over(kernel.columns, tensors_[o.outputs]); },
                          [&](const auto&) { fail_unknown_kernel(kernel, PathKind::library); }},
               kernel.operation);
  }

  int padded_rows_;
  Routines routines_;
  Module module_;
  Cublas cublas_;
  double* losses_;
  std::vector<Buffer> memory_;
  std::vector<Matrix> tensors_;
  std::vector<Matrix> weights_;  ///< By layer.
  std::vector<void*> biases_;
  Buffer sums_{workspace_.gpu};
  std::vector<Launch> launches_;
};

}  // namespace

std::unique_ptr<Program> make_program(const Workspace& workspace, Plan plan, const Source& source) {
  return std::make_unique<LibraryProgram>(workspace, std::move(plan), source);
}

}  // namespace sprintnn::cuda::library
