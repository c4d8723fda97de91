#include "backend/cuda/paths/ensemble/row_pass.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/paths/packed_weights.hpp"
#include "backend/cuda/paths/path.hpp"
#include "backend/cuda/paths/shared_arena.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

bool starts_periodic(const KernelGraph& graph) {
  return graph.shapes.layers.front().kind == LayerKind::periodic;
}

bool has_instruction(const KernelGraph& graph, const Kernel& kernel) {
  if (const auto* apply = std::get_if<op::Apply>(&kernel.operation))
    return apply->layer == 0 && starts_periodic(graph);
  if (is_one_of<op::Periodic, op::PeriodicBackward, op::PeriodicGradient>(kernel)) return true;
  // Before a periodic layer only the embeddings' values are gathered, which would not do for another reader.
  const TensorId inputs = std::get<op::GatherInputs>(graph.kernels.front().operation).inputs;
  if (starts_periodic(graph) && std::ranges::count(kernel.reads, inputs, &Access::tensor) > 0) return false;
  if (const auto* combine = std::get_if<op::Combine>(&kernel.operation))
    return combine->function == BinaryFunction::add || combine->function == BinaryFunction::multiply;
  // Other functions may be infinite in the rows that pad a batch.
  if (const auto* activate = std::get_if<op::Activate>(&kernel.operation))
    return activate->activation.is_activation();
  return is_one_of<op::GatherInputs, op::GatherTargets, op::Dense, op::DenseBackward, op::LossGradient,
                   op::CopyColumns, op::Normalize, op::NormalizeBackward, op::Update, op::UpdateEmbedding>(
      kernel);
}

/// By tensor. Only the kernels that give a tensor its destination can read it there.
std::vector<Destination> destinations_in(const KernelGraph& graph) {
  std::vector<Destination> destinations(graph.tensors.size(), Destination::stored);
  for (const Kernel& kernel : graph.kernels) {
    if (const auto* loss = std::get_if<op::LossGradient>(&kernel.operation))
      destinations[loss->outputs] = Destination::outputs;
    if (const auto* update = std::get_if<op::UpdateEmbedding>(&kernel.operation))
      destinations[update->input_delta] = Destination::tables;
  }
  return destinations;
}

/// While it writes, an instruction's tensors are their numbers in the graph. They become offsets at the end.
class PassWriter {
 public:
  PassWriter(const KernelGraph& graph, int row_tiles, Precision precision)
      : graph_(graph),
        row_tiles_(row_tiles),
        precision_(precision),
        tile_bytes_(operand_bytes(precision)),
        destinations_(destinations_in(graph)),
        panels_(graph.tensors.size(), -1),
        inputs_(std::get<op::GatherInputs>(graph.kernels.front().operation).inputs) {
    for (const LayerShape& shape : graph.shapes.layers) {
      Patch& layer = pass_.layers.emplace_back();
      layer.layer = layer_layout(shape);
      layer.outputs = shape.is_dense() ? tiles_in(shape.outputs) : 0;
      layer.inputs = tiles_in(shape.inputs);
    }
    pass_.slot_bytes = kQuarterBytes;
  }

  std::optional<RowPass> write() && {
    for (const Kernel& kernel : graph_.kernels) {
      if (const auto* update = std::get_if<op::Update>(&kernel.operation)) publish(*update);
      if (const auto* gradient = std::get_if<op::PeriodicGradient>(&kernel.operation)) publish(*gradient);
    }
    for (const Kernel& kernel : graph_.kernels) translate(kernel);
    if (!fits_registers_) return std::nullopt;
    for (Instruction& instruction : pass_.instructions) {
      if (is_product(instruction.routine)) cut_into_slots(instruction);
    }
    place_tensors();
    return std::move(pass_);
  }

 private:
  [[nodiscard]] int columns_of(TensorId tensor) const {
    if (tensor == inputs_ && starts_periodic(graph_)) return graph_.shapes.embedded_inputs;
    return static_cast<int>(graph_.tensors[tensor].columns);
  }

  int panel_of(TensorId tensor) {
    const int count = tiles_in(columns_of(tensor)) * (tensor == inputs_ ? 2 : 1);
    if (panels_[tensor] < 0) panels_[tensor] = std::exchange(pass_.panels, pass_.panels + count);
    return panels_[tensor];
  }

  void publish(const op::PeriodicGradient& gradient) {
    const LayerShape& shape = graph_.shapes.layers[gradient.layer];
    panel_of(gradient.input);
    pass_.periodic = {shape.periodic, layer_layout(shape), graph_.shapes.inputs, panel_of(gradient.delta)};
  }

  void publish(const op::Update& update) {
    Patch& layer = pass_.layers[update.layer];
    layer.input_panel = panel_of(update.input);
    layer.odd_shift = update.input == inputs_ ? layer.inputs : 0;
    layer.delta_panel = panel_of(update.delta);
  }

  Instruction& add(Routine routine, TensorId first, TensorId result, TensorId second = kNoTensor) {
    return pass_.instructions.emplace_back(Instruction{.routine = routine,
                                                       .destination = destinations_[result],
                                                       .first = first,
                                                       .first_columns = columns_of(first),
                                                       .result = result,
                                                       .columns = columns_of(result),
                                                       .panel = panels_[result],
                                                       .second = second});
  }

  void set_slopes(Instruction& instruction, TensorId slopes) const {
    instruction.slopes = slopes;
    instruction.slopes_are_bits = slopes != kNoTensor && graph_.tensors[slopes].derivable_from != kNoTensor;
  }

  Instruction& add_activation(Routine routine, const auto& operation, int stream) {
    Instruction& instruction = add(routine, operation.input, operation.output);
    instruction.function = static_cast<int>(operation.activation.kind);
    instruction.first_argument = operation.activation.arguments[0];
    instruction.second_argument = operation.activation.arguments[1];
    instruction.stream = stream;
    instruction.dropout = operation.dropout;
    set_slopes(instruction, operation.slope);
    return instruction;
  }

  [[nodiscard]] int bias_bytes(const Instruction& product) const {
    const int bytes = tiles_in(product.columns) * kTile * static_cast<int>(sizeof(float));
    return product.routine == Routine::dense ? bytes : 0;
  }

  /// Gives the product its warps and its packed tiles, and returns the first of those.
  Index pack(Instruction& product) {
    const int columns = tiles_in(product.columns);
    const WarpCover cover = cover_for(row_tiles_, columns, precision_);
    fits_registers_ = fits_registers_ && cover.down * cover.across <= kMostWarpTiles;
    product.cover = cover_number(cover);
    const int biases = round_up(bias_bytes(product), tile_bytes_);
    product.weights = static_cast<int>(pass_.packed_bytes + biases);
    pass_.packed_bytes = product.weights + Index{tiles_in(product.first_columns)} * columns * tile_bytes_;
    pass_.slot_bytes = std::max(pass_.slot_bytes, std::max(kQuarterBytes, columns * tile_bytes_) + biases);
    return product.weights / tile_bytes_;
  }

  void cut_into_slots(Instruction& product) const {
    const int terms = tiles_in(product.first_columns);
    const int most = (pass_.slot_bytes - bias_bytes(product)) / (tiles_in(product.columns) * tile_bytes_);
    product.slot_terms = ceil_div(terms, ceil_div(terms, most));
  }

  /// A second run is an instruction of its own, which keeps what the first has written.
  void add_copies(const op::CopyColumns& copy) {
    for (const op::ColumnRun* run : {&copy.first, &copy.second}) {
      if (run->count == 0) continue;
      const bool follows = run == &copy.second && copy.first.count > 0;
      if (follows) {
        pass_.instructions.back().destination = Destination::stored;
        pass_.instructions.back().panel = -1;
        pass_.instructions.back().result = halfway_tensor(copy.result);
      }
      Instruction& instruction = add(Routine::copy_columns, run->tensor, copy.result,
                                     follows ? halfway_tensor(copy.result) : kNoTensor);
      instruction.from = run->from;
      instruction.to = run->to;
      instruction.count = run->count;
    }
  }

  /// A copy completes its result in place, unless that is not in the stored form.
  [[nodiscard]] int halfway_tensor(TensorId result) const {
    return result +
           (destinations_[result] == Destination::stored ? 0 : static_cast<int>(graph_.tensors.size()));
  }

  void translate(const Kernel& kernel) {
    std::visit(
        Overloaded{
            [&](const op::Dense& o) {
              pass_.layers[o.layer].layer.forward_tiles = pack(add_activation(Routine::dense, o, o.layer));
            },
            [&](const op::DenseBackward& o) {
              Instruction& product = add(Routine::dense_backward, o.delta, o.input_delta);
              set_slopes(product, o.slope);
              product.gate = o.gate;
              pass_.layers[o.layer].layer.backward_tiles = pack(product);
              pass_.layers[o.layer].backward_columns = tiles_in(product.columns);
            },
            [&](const op::LossGradient& o) {
              pass_.loss_instruction = static_cast<int>(pass_.instructions.size());
              add(Routine::loss, o.outputs, o.delta).function = static_cast<int>(o.loss.kind);
              pass_.loss = o.loss;
            },
            [&](const op::Activate& o) { add_activation(Routine::activate, o, o.stream); },
            [&](const op::Combine& o) {
              add(o.function == BinaryFunction::add ? Routine::add : Routine::multiply, o.left, o.result,
                  o.right);
            },
            [&](const op::CopyColumns& o) { add_copies(o); },
            [&](const op::Periodic& o) { add(Routine::periodic, o.input, o.output); },
            [&](const op::PeriodicBackward& o) { add(Routine::periodic_backward, o.delta, o.input_delta); },
            [&](const op::Normalize& o) { add(Routine::normalize, o.input, o.output); },
            [&](const op::NormalizeBackward& o) {
              add(Routine::normalize_backward, o.input, o.input_delta, o.delta);
            },
            [&](const op::UpdateEmbedding& o) {
              pass_.input_delta_tiles = tiles_in(columns_of(o.input_delta));
            },
            // The kernel gathers ahead of the instructions, and updates after them.
            [](const op::GatherInputs&) {}, [](const op::GatherTargets&) {}, [](const op::Update&) {},
            [](const op::PeriodicGradient&) {}, [](const op::Apply&) {},
            [&](const auto&) { fail_unknown_kernel(kernel, PathKind::ensemble); }},
        kernel.operation);
  }

  void place_tensors() {
    std::vector<Reservation> rooms(2 * graph_.tensors.size());
    const auto use = [&](int tensor, int columns, int tile_bytes, int first, int last) {
      if (tensor == kNoTensor) return;
      Reservation& room = rooms[tensor];
      if (room.bytes == 0) room = {Index{tiles_in(columns)} * row_tiles_ * tile_bytes, first, last};
      room.last = std::max(room.last, last);
    };
    use(inputs_, columns_of(inputs_), tile_bytes_, -1, 0);
    for (int at = 0; const Instruction& own : pass_.instructions) {
      use(own.first, own.first_columns, tile_bytes_, at, at);
      use(own.second, own.columns, tile_bytes_, at, at);
      use(own.slopes, own.columns, own.slopes_are_bits != 0 ? kLanes : tile_bytes_, at, at);
      // What is published may be on its way out until the next instruction ends.
      if (own.destination != Destination::tables)
        use(own.result, own.columns, own.destination == Destination::outputs ? kFragmentBytes : tile_bytes_,
            at, at + 1);
      ++at;
    }
    pass_.tensor_offset =
        round_up(kInstructionOffset + static_cast<int>(std::span(pass_.instructions).size_bytes()), 128);
    pass_.tensor_end =
        std::max<Index>(place_reservations(rooms, pass_.tensor_offset),
                        pass_.tensor_offset + (pass_.input_delta_tiles > 0 ? kTableScratchBytes : 0));
    for (Instruction& own : pass_.instructions) {
      for (int* tensor : {&own.first, &own.second, &own.slopes, &own.result}) {
        if (*tensor != kNoTensor) *tensor = static_cast<int>(rooms[*tensor].offset);
      }
    }
    pass_.inputs = {static_cast<int>(rooms[inputs_].offset), columns_of(inputs_), panels_[inputs_]};
  }

  const KernelGraph& graph_;
  int row_tiles_;
  Precision precision_;
  int tile_bytes_;
  std::vector<Destination> destinations_;
  std::vector<int> panels_;
  TensorId inputs_;
  bool fits_registers_ = true;
  RowPass pass_;
};

}  // namespace

std::string missing_routine(const KernelGraph& graph) {
  if (std::ranges::none_of(graph.kernels, is_one_of<op::Update>)) return "it trains no dense layer";
  const std::vector<Destination> destinations = destinations_in(graph);
  for (const Kernel& kernel : graph.kernels) {
    const bool reads_elsewhere = !is_one_of<op::LossGradient, op::UpdateEmbedding>(kernel) &&
                                 std::ranges::any_of(kernel.reads, [&](const Access& read) {
                                   return destinations[read.tensor] != Destination::stored;
                                 });
    if (!has_instruction(graph, kernel) || reads_elsewhere) return no_routine_for(kernel);
  }
  return {};
}

std::optional<RowPass> row_pass_for(const KernelGraph& graph, int row_tiles, Precision precision) {
  return PassWriter(graph, row_tiles, precision).write();
}

}  // namespace sprintnn::cuda::ensemble
