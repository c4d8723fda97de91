// Adds tensors and kernels to a `KernelGraph`, with the accesses that each sort of kernel makes.
#pragma once

#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "step/kernel_graph.hpp"

namespace sprintnn {

/// Generated code refers to tensors and kernels by name, so a name that is taken gets a number appended.
class GraphBuilder {
 public:
  GraphBuilder(Shapes shapes, Index batch) : batch_(batch) { graph_.shapes = std::move(shapes); }

  KernelGraph finish() && { return std::move(graph_); }

  [[nodiscard]] Index batch() const { return batch_; }
  [[nodiscard]] const Shapes& shapes() const { return graph_.shapes; }
  [[nodiscard]] Tensor& tensor(TensorId id) { return graph_.tensors[id]; }
  [[nodiscard]] Kernel& kernel(KernelId id) { return graph_.kernels[id]; }
  [[nodiscard]] KernelId last_kernel() const { return static_cast<KernelId>(graph_.kernels.size()) - 1; }

  TensorId add_tensor(Tensor tensor);
  TensorId add_rows(std::string name, Index columns);
  TensorId add_maps(std::string name, const MapShape& maps);
  /// Rows or maps, as `other` is.
  TensorId add_like(std::string name, TensorId other);
  void rename(TensorId id, const std::string& name);

  Kernel& add_kernel(Kernel kernel);
  Kernel& add_row_kernel(std::string name, const Operation& operation, std::vector<Access> reads,
                         TensorId result);
  /// A task of it takes whole rows of `reads`, which may hold `kNoTensor`.
  Kernel& add_map_kernel(std::string name, const Operation& operation, std::initializer_list<TensorId> reads,
                         TensorId result);
  /// Each element of the result depends on the same element of `reads`, be they rows or maps.
  Kernel& add_elementwise_kernel(std::string name, const Operation& operation,
                                 std::initializer_list<TensorId> reads, TensorId result);

  /// The same values laid out as those maps, or as rows if they are empty. Each layout is made only once.
  TensorId laid_out(TensorId id, const MapShape& maps, const std::string& name);
  TensorId as_rows(TensorId id) { return laid_out(id, {}, "flat"); }
  /// A new copy of rows as maps or of maps as rows, times the slope if there is one.
  TensorId relayout(TensorId id, const MapShape& maps, const std::string& name, op::Slope slope = {});

 private:
  KernelGraph graph_;
  Index batch_;
  std::set<std::string> tensor_names_;
  std::set<std::string> kernel_names_;
  /// For a tensor, those that hold its values in other layouts.
  std::multimap<TensorId, TensorId> copies_;
};

inline Access whole_rows_of(TensorId tensor) { return {tensor, Axis::rows, Axis::all}; }

}  // namespace sprintnn
