#include "train/coordinate_scaling.hpp"

#include <algorithm>
#include <cfloat>

#include "core/fail.hpp"
#include "data/summary.hpp"
#include "train/settings.hpp"

namespace sprintnn {

void scale_coordinates(TrainingData& data, const TrainOptions& options) {
  const Table& table = data.table;
  if (options.network.empty()) return;
  data.coordinates = coordinate_encoding(spelt_network(options, data));
  if (data.coordinates == CoordinateEncoding::none) return;
  const bool is_plain =
      data.inputs.map.is_plain() && options.scaling == Scaling::automatic && !table.header.image;
  if (data.coordinates == CoordinateEncoding::hash_grid && !is_plain) {
    fail<DataError>(
        "{}: a hash grid takes plain numbers with none missing, and scales them itself; leave out the "
        "categories, the dates and the rows with gaps, and drop --bins and --scaling",
        table.source);
  }
  if (!is_plain) return;
  // In later rows, a missing coordinate counts as the least, or for SIREN as the middle one.
  const double least = least_coordinate(data.coordinates);
  InputMap& map = data.inputs.map;
  for (int feature = 0; const FeatureSummary& summary : summarize_features(table)) {
    const double unit = (double{summary.greatest} - summary.least) / (1 - least);
    map.shift[feature] = static_cast<float>(summary.least - least * unit);
    map.scale[feature++] = unit > 0 ? static_cast<float>(std::min<double>(1 / unit, FLT_MAX)) : 0;
  }
}

}  // namespace sprintnn
