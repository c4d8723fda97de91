#pragma once

#include <span>
#include <string>
#include <vector>

#include "field/stored_field.hpp"
#include "sprintnn/field.hpp"

namespace sprintnn {

/// What a report shows of a field and its fit: every few cells of a picture, or of a volume's middle slice.
struct FieldPictures {
  explicit FieldPictures(const StoredField& field);

  /// Takes every cell's predictions, in the cells' order.
  void add(Index cell, std::span<const double> predicted);

  const StoredField& stored;
  unsigned step;
  int width;
  int height;
  /// Red, green and blue, or only the first channel.
  int channels;
  std::vector<double> original;
  std::vector<double> fit;
};

std::string field_report(const StoredField& field, const FieldResult& result, const FieldPictures& pictures,
                         std::span<const FieldProgress> history);

}  // namespace sprintnn
