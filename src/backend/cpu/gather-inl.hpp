// Copies a task's rows of the data into tiles. Included once for each instruction set.
#if defined(SPRINTNN_CPU_GATHER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_GATHER_INL
#undef SPRINTNN_CPU_GATHER_INL
#else
#define SPRINTNN_CPU_GATHER_INL
#endif

#include <hwy/cache_control.h>

#include "backend/cpu/encoding-inl.hpp"
#include "backend/cpu/task_rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

class Gatherer : TaskRows {
 public:
  explicit Gatherer(const TaskRows& rows) : TaskRows(rows) {}

  void gather_inputs(TensorId id) const {
    if (const Lattice* const lattice = context_.samples->lattice) {
      gather_centres(*lattice, view(id));
    } else if (context_.input_map->is_plain()) {
      context_.samples->visit_features([&](const auto* data) HWY_ATTR { gather_rows(data, id); });
    } else {
      context_.samples->visit_features([&](const auto* data) HWY_ATTR { encode_rows(data, id); });
    }
    clear_padding_rows(view(id));
  }

  void gather_targets(TensorId id) const {
    const Samples& samples = *context_.samples;
    const TileView targets = view(id);
    const int count = columns(id);
    // Shuffled rows miss the cache, so all are asked for before the first is read.
    std::array<Index, std::size_t{kMostRowTiles} * kTile> sources{};
    for (int row = 0; row < rows_; ++row) {
      sources[row] = source(row);
      if (!samples.targets.empty()) hwy::Prefetch(&samples.targets[sources[row] * count]);
      if (!samples.classes.empty()) hwy::Prefetch(&samples.classes[sources[row]]);
    }
    for (int row = 0; row < rows_; ++row) {
      const Index from = sources[row];
      for (int first = 0; first < count; first += kTile) {
        float* const to = &targets.element(row, first);
        if (samples.lattice != nullptr) {
          for (int i = 0; i < kTile; ++i)
            to[i] = first + i < count ? samples.lattice->target(from, first + i) : 0;
        } else if (samples.classes.empty()) {
          float* const end =
              std::copy_n(&samples.targets[from * count + first], std::min(kTile, count - first), to);
          std::fill(end, to + kTile, 0.0F);
        } else {
          const int label = samples.classes[from];
          const float smoothing = context_.label_smoothing;
          for (int i = 0; i < kTile; ++i) to[i] = class_target(label, first + i, count, smoothing);
        }
      }
    }
    // The targets may be a gradient, which goes straight into the products.
    clear_padding_rows(targets);
  }

 private:
  void clear_padding_rows(const TileView& tiles) const {
    for (Index panel = panels_.first; panel < panels_.end(); ++panel)
      std::fill(tiles.tile(0, panel) + Index{rows_} * kTile, tiles.tile(tiles_, panel), 0.0F);
  }

  void gather_centres(const Lattice& lattice, const TileView& inputs) const {
    const InputMap& map = *context_.input_map;
    for (int row = 0; row < rows_; ++row) {
      const Index cell = source(row);
      for (int axis = 0; axis < lattice.axes; ++axis)
        inputs.element(row, axis) = (lattice.centre(cell, axis) - map.shift[axis]) * map.scale[axis];
    }
  }

  template <class Element>
  void gather_rows(const Element* data, TensorId id) const {
    constexpr int kLineElements = 64 / sizeof(Element);
    // Shuffled rows defeat the processor's prefetcher, so ask for about this many lines ahead.
    constexpr int kLinesAhead = 32;
    const TileView inputs = view(id);
    const int first = static_cast<int>(panels_.first) * kTile;
    const int end = std::min(columns(id), static_cast<int>(panels_.end()) * kTile);
    const int ahead = ceil_div(kLinesAhead * kLineElements, end - first);
    std::array<const Element*, std::size_t{kMostRowTiles} * kTile> sources{};
    for (int row = -ahead; row < rows_; ++row) {
      if (row + ahead < rows_) {
        const Element* later = sources[row + ahead] = data + source(row + ahead) * columns(id);
        for (int i = first; i < end; i += kLineElements) hwy::Prefetch(later + i);
        hwy::Prefetch(later + end - 1);
      }
      if (row >= 0) scale_row(sources[row], first, end, &inputs.element(row, first), inputs.panel_stride);
    }
  }

  template <class Element>
  void encode_rows(const Element* data, TensorId id) const {
    const InputMap& map = *context_.input_map;
    const TileView inputs = view(id);
    const int first = static_cast<int>(panels_.first) * kTile;
    const int end = std::min(columns(id), static_cast<int>(panels_.end()) * kTile);
    std::array<const Element*, std::size_t{kMostRowTiles} * kTile> sources{};
    for (int row = 0; row < rows_; ++row) hwy::Prefetch(sources[row] = data + source(row) * map.row_size());
    std::fill(sources.begin() + rows_, sources.end(), sources[0]);
    const int embedded = columns(id) - map.inputs();
    for (Index tile = 0; tile < tiles_; ++tile) {
      for (int column = first; column < end; column += kTile)
        encode_tile(map, &sources[tile * kTile], column - embedded, inputs.tile(tile, column / kTile));
    }
    for (PackedEmbedding& table : context_.embeddings) {
      const int table_end = std::min(end, table.shape.first_input + table.embedding.width);
      for (int row = 0; row < rows_; ++row) {
        const int code = table.embedding.code(sources[row][table.embedding.source]);
        const float* const weights = code < 0 ? nullptr : table.lookup(code, position(row));
        for (int i = std::max(first, table.shape.first_input); i < table_end; ++i)
          inputs.element(row, i) = code < 0 ? 0 : weights[i - table.shape.first_input];
      }
    }
  }

  static Real load_features(const float* from) { return load(from); }

  static Real load_features(const std::uint8_t* from) {
    const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Floats>(), from);
    return hn::ConvertTo(Floats(), hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes));
  }

  template <class Element>
  void scale_row(const Element* from, int first, int end, float* to, Index panel_stride) const {
    const float* const shift = context_.input_map->shift.data();
    const float* const scale = context_.input_map->scale.data();
    int i = first;
    for (; i + kTile <= end; to += panel_stride) {
      for (int lane = 0; lane < kTile; lane += kLanes, i += kLanes) {
        store((load_features(from + i) - load(shift + i)) * load(scale + i), to + lane);
      }
    }
    for (; i < end; ++i) *to++ = (static_cast<float>(from[i]) - shift[i]) * scale[i];
  }
};

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
