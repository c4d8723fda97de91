// Adds the kernels of a network's passes to a graph, layer by layer.
#pragma once

#include <string>
#include <vector>

#include "net/network.hpp"
#include "step/lower.hpp"

namespace sprintnn {

class StepBuilder {
 public:
  StepBuilder(const Network& network, Index batch);

  KernelGraph training(const Training& training, int gradient_parts) &&;
  KernelGraph prediction() &&;
  KernelGraph input_gradient() &&;

 private:
  enum class Pass { prediction, slopes, training };

  struct LayerTensors {
    TensorId weights = kNoTensor;
    TensorId input = kNoTensor;
    TensorId factor = kNoTensor;  ///< What the weights multiply: the input, normalised or padded.
    op::Slope slope = {};
    TensorId output_gradient = kNoTensor;  ///< Only where the slope is applied apart.
    TensorId delta = kNoTensor;
    TensorId parts = kNoTensor;
  };

  TensorId gather_targets();
  void forward(Pass pass);
  void dense_forward(int index, bool with_slope, float dropout);
  void window_forward(int index, bool with_slope, float dropout);
  /// From the derivative by the outputs to the last layer's delta.
  void start_backward(TensorId output_gradient);
  /// From a layer's delta to that of the layer below. Below the first is the gradient of the first `columns`
  /// inputs.
  TensorId dense_backward(int index, Index columns);
  TensorId window_backward(int index);
  TensorId backward(int index);
  void sum_gradient(int layer, Optimizer optimizer, int parts);
  void apply(int layer, Optimizer optimizer);
  void update_embeddings(Optimizer optimizer);
  void start_sum(int layer);
  void finish_sum(int layer);
  /// One task, which takes its tensors whole. With several ranks, such tasks run in the graph's order.
  Kernel& add_lone_kernel(std::string name, const Operation& operation, const std::vector<TensorId>& reads,
                          const std::vector<TensorId>& writes);
  void store(TensorId tensor);

  [[nodiscard]] op::Slope slope_below(int index) const;
  [[nodiscard]] Kernel patch_kernel(std::string name, const Operation& operation, int layer) const;
  TensorId combine(const std::string& name, bool multiply, TensorId left, TensorId right);
  /// Into `maps`, or into rows if that is empty.
  TensorId relayout(const std::string& name, TensorId input, const MapShape& maps, op::Slope slope = {});
  TensorId add(Tensor tensor);
  TensorId add_rows(std::string name, Index columns);
  TensorId add_maps(std::string name, const MapShape& maps);
  Kernel& add_row_kernel(std::string name, const Operation& operation, std::vector<Access> reads,
                         TensorId result);
  /// A task of it takes whole rows of `reads`, which may hold `kNoTensor`.
  Kernel& add_map_kernel(std::string name, const Operation& operation, std::initializer_list<TensorId> reads,
                         TensorId result);

  const Network& network_;
  Index batch_;
  KernelGraph graph_;
  std::vector<LayerTensors> layers_;
  std::vector<TensorId> tables_;
  /// Stands for the connection to the other ranks, if there are any.
  TensorId link_ = kNoTensor;
  TensorId latest_ = kNoTensor;  ///< The forward pass's result so far.
};

}  // namespace sprintnn
