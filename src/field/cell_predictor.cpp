#include "field/cell_predictor.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "devices/devices.hpp"
#include "field/stored_field.hpp"
#include "net/coordinates.hpp"

namespace sprintnn {

InputMap unit_box_map(const Network& network) {
  const float least = least_coordinate(coordinate_encoding(network));
  return {std::vector<float>(network.inputs(), (0 - least) / (1 - least)),
          std::vector<float>(network.inputs(), 1 - least)};
}

void predict_cells(const FittedModel& model, std::span<const Index> sides, const Execution& execution,
                   const CellVisitor& visit) {
  constexpr Index kCellsAtOnce = Index{1} << 18U;
  const Lattice lattice = lattice_of(sides);
  const Index cells = lattice.cells();
  const Index each = std::min(cells, kCellsAtOnce);
  const TargetEncoding& targets = model.targets;
  const Index outputs = targets.outputs();
  const Index columns = std::ssize(targets.columns());
  JobSize size{.bytes = static_cast<double>(cells * outputs * sizeof(float)),
               .needs_float32 = needs_float32(model.members.front().network)};
  for (const Member& member : model.members)
    size.multiply_adds += static_cast<double>(cells) * member.network.multiply_adds();
  const ChosenDevice device = choose_device(execution, size);
  std::vector<std::unique_ptr<Engine>> engines;
  for (const Member& member : model.members) {
    engines.push_back(make_engine({member.network, unit_box_map(member.network), {}, each}, device));
    engines.back()->write(State::weights, member.parameters);
    engines.back()->bind({.rows = cells, .lattice = &lattice});
  }
  std::vector<float> decoded(columns);
  std::vector<double> values;
  for (Index first = 0; first < cells; first += each) {
    // The last piece starts early, since a GPU would plan a piece of another size anew.
    const Index start = std::min(first, cells - each);
    values.assign((start + each - first) * columns, 0);
    for (const std::unique_ptr<Engine>& engine : engines) {
      engine->predict({.first = start, .count = each});
      const std::span<const float> own = engine->outputs().subspan((first - start) * outputs);
      for (Index row = 0; row * outputs < std::ssize(own); ++row) {
        targets.decode(own.subspan(row * outputs, outputs), decoded);
        for (Index i = 0; i < columns; ++i)
          values[row * columns + i] += (decoded[i] + targets.offset(i)) / static_cast<double>(engines.size());
      }
    }
    if (!all_finite(values))
      fail<DataError>("the model's predictions overflow; fit it again with a lower --lr");
    visit(first, values);
  }
}

}  // namespace sprintnn
