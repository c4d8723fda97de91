// Which entries of a hash grid a point blends, and by how much. The grid is that of Müller, Evans, Schied and
// Keller (2022). Shared with device code, so it includes nothing.
#pragma once

namespace sprintnn {

constexpr int kMostGridAxes = 4;
constexpr int kMostGridLevels = 32;
/// A GPU's thread takes so many points at once, in order to have several loads in flight.
constexpr int kPointsAtOnce = 4;

struct GridLevel {
  /// The cells along each side of the unit box.
  float scale = 0;
  /// The corners along each side.
  unsigned side = 0;
  /// Its entries in the table that all levels share. If it is hashed, they are a power of two.
  unsigned first = 0;
  unsigned entries = 0;
  bool hashed = false;

  [[nodiscard]] constexpr unsigned end() const { return first + entries; }

  /// What a corner's coordinate along the axis is multiplied by.
  [[nodiscard]] constexpr unsigned factor(int axis) const {
    if (axis == 0) return 1;
    if (axis == 1) return hashed ? 2654435761U : side;
    if (axis == 2) return hashed ? 805459861U : side * side;
    return hashed ? 3674653429U : side * side * side;
  }

  /// In the whole table, for a corner of the cell with these lower coordinates. NaN counts as 0.
  template <class Number>
  [[nodiscard]] constexpr unsigned corner_entry(const Number* lower, int axes, int corner) const {
    unsigned index = 0;
    for (int axis = 0; axis < axes; ++axis) {
      const unsigned along = static_cast<unsigned>(lower[axis] > 0 ? lower[axis] : 0) + (corner >> axis & 1);
      const unsigned term = (along < side ? along : side - 1) * factor(axis);
      index = hashed ? index ^ term : index + term;
    }
    return first + (hashed ? index & (entries - 1) : index);
  }

  bool operator==(const GridLevel&) const = default;
};

/// The cell of one level around a point. Bit `a` of a corner's number says whether it is the upper one along
/// axis `a`. A point outside the unit box counts as the nearest one inside, and NaN gives weights of NaN, so
/// no point leads outside the table.
template <int Axes>
class GridCell {
 public:
  static constexpr int kCorners = 1 << Axes;

  constexpr GridCell(const GridLevel& level, const float* point, bool smooth)
      : hashed_(level.hashed), mask_(level.entries - 1) {
    for (int axis = 0; axis < Axes; ++axis) {
      const float x = point[axis];
      const float position = level.scale * (x < 0 ? 0 : x > 1 ? 1 : x) + 0.5F;
      const auto lower = static_cast<unsigned>(position > 0 ? position : 0);
      const float up = position - static_cast<float>(lower);
      const float down = 1 - up;
      terms_[axis][0] = lower * level.factor(axis);
      terms_[axis][1] = (lower + 1 < level.side ? lower + 1 : lower) * level.factor(axis);
      weights_[axis][0] = smooth ? down * down * (3 - 2 * down) : down;
      weights_[axis][1] = smooth ? up * up * (3 - 2 * up) : up;
      slopes_[axis] = x < 0 || x > 1 ? 0 : smooth ? 6 * up * down * level.scale : level.scale;
    }
  }

  /// Afterwards the even corners are those of one side along the first axis.
  constexpr void keep_side(bool upper) {
    terms_[0][0] = upper ? terms_[0][1] : terms_[0][0];
    weights_[0][0] = upper ? weights_[0][1] : weights_[0][0];
  }

  /// Counted from the level's first.
  [[nodiscard]] constexpr unsigned entry(int corner) const {
    unsigned sum = 0;
    unsigned hash = 0;
    for (int axis = 0; axis < Axes; ++axis) {
      sum += terms_[axis][corner >> axis & 1];
      hash ^= terms_[axis][corner >> axis & 1];
    }
    return hashed_ ? hash & mask_ : sum;
  }

  [[nodiscard]] constexpr float weight(int corner) const {
    float product = 1;
    for (int axis = 0; axis < Axes; ++axis) product *= weights_[axis][corner >> axis & 1];
    return product;
  }

  /// The derivative of that weight by one coordinate of the point.
  [[nodiscard]] constexpr float slope(int corner, int by) const {
    float product = (corner >> by & 1) != 0 ? slopes_[by] : -slopes_[by];
    for (int axis = 0; axis < Axes; ++axis) product *= axis == by ? 1 : weights_[axis][corner >> axis & 1];
    return product;
  }

 private:
  bool hashed_;
  unsigned mask_;
  // NOLINTBEGIN(modernize-avoid-c-arrays): device code has no std::array.
  unsigned terms_[Axes][2]{};
  float weights_[Axes][2]{};
  float slopes_[Axes]{};
  // NOLINTEND(modernize-avoid-c-arrays)
};

}  // namespace sprintnn
