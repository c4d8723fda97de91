#include "step/graph_builder.hpp"

#include <fmt/format.h>

namespace sprintnn {
namespace {

std::string claim_name(std::set<std::string>& taken, const std::string& wanted) {
  std::string name = wanted;
  for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}_{}", wanted, copy);
  return name;
}

}  // namespace

TensorId GraphBuilder::add_tensor(Tensor tensor) {
  tensor.name = claim_name(tensor_names_, tensor.name);
  graph_.tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(graph_.tensors.size() - 1);
}

TensorId GraphBuilder::add_rows(std::string name, Index columns) {
  return add_tensor({std::move(name), batch_, columns});
}

TensorId GraphBuilder::add_maps(std::string name, const MapShape& maps) {
  return add_tensor({.name = std::move(name), .rows = batch_, .columns = maps.size(), .maps = maps});
}

TensorId GraphBuilder::add_like(std::string name, TensorId other) {
  return add_tensor({.name = std::move(name),
                     .rows = batch_,
                     .columns = tensor(other).columns,
                     .maps = tensor(other).maps});
}

void GraphBuilder::rename(TensorId id, const std::string& name) {
  tensor_names_.erase(tensor(id).name);
  tensor(id).name = claim_name(tensor_names_, name);
}

Kernel& GraphBuilder::add_kernel(Kernel kernel) {
  kernel.name = claim_name(kernel_names_, kernel.name);
  return graph_.kernels.emplace_back(std::move(kernel));
}

Kernel& GraphBuilder::add_row_kernel(std::string name, const Operation& operation, std::vector<Access> reads,
                                     TensorId result) {
  return add_kernel({.name = std::move(name),
                     .operation = operation,
                     .rows = batch_,
                     .columns = tensor(result).columns,
                     .reads = std::move(reads),
                     .writes = {{result}}});
}

Kernel& GraphBuilder::add_map_kernel(std::string name, const Operation& operation,
                                     std::initializer_list<TensorId> reads, TensorId result) {
  Kernel& kernel = add_row_kernel(std::move(name), operation, {}, result);
  kernel.whole_rows = true;
  for (const TensorId id : reads) {
    if (id != kNoTensor)
      kernel.reads.push_back({id, tensor(id).persistent ? Axis::all : Axis::rows, Axis::all});
  }
  return kernel;
}

Kernel& GraphBuilder::add_elementwise_kernel(std::string name, const Operation& operation,
                                             std::initializer_list<TensorId> reads, TensorId result) {
  if (!tensor(result).maps.empty()) return add_map_kernel(std::move(name), operation, reads, result);
  Kernel& kernel = add_row_kernel(std::move(name), operation, {}, result);
  for (const TensorId id : reads) kernel.reads.push_back({id});
  return kernel;
}

TensorId GraphBuilder::laid_out(TensorId id, const MapShape& maps, const std::string& name) {
  if (tensor(id).maps == maps) return id;
  if (!maps.empty()) id = as_rows(id);
  for (auto [copy, end] = copies_.equal_range(id); copy != end; ++copy) {
    if (tensor(copy->second).maps == maps) return copy->second;
  }
  const TensorId copy = relayout(id, maps, name);
  copies_.insert({{id, copy}, {copy, id}});
  return copy;
}

TensorId GraphBuilder::relayout(TensorId id, const MapShape& maps, const std::string& name, op::Slope slope) {
  const TensorId result = maps.empty() ? add_rows(name, tensor(id).columns) : add_maps(name, maps);
  add_map_kernel("lay_out_" + tensor(result).name, op::Relayout{id, result, slope}, {id, slope.tensor},
                 result);
  return result;
}

}  // namespace sprintnn
