// Targets that come in a file of their own, a row for each row of the data.
#pragma once

#include <filesystem>
#include <optional>

#include "core/spool.hpp"
#include "data/fields.hpp"
#include "formats/array/binary_array.hpp"

namespace sprintnn {

class LabelFile {
 public:
  /// `data` is the table, or its first batch. A model's `target_names` match the file's columns, if it has
  /// them.
  LabelFile(const std::filesystem::path& path, const TableRequest& data_request,
            std::span<const std::string> target_names, const Table& data);
  LabelFile(const LabelFile&) = delete;
  LabelFile& operator=(const LabelFile&) = delete;

  /// Gives the next rows their targets, and leaves out those whose target is missing. The `last` batch also
  /// gets the notes. Throws `DataError` if the two files' rows do not pair up.
  void attach(Table& batch, bool last);

 private:
  void read_array(InputStream& stream, const ArrayHeader& array);
  void read_text(InputStream& stream, std::span<const std::string> target_names, const Table& data);
  void store(std::span<const double> rows);
  void drop_lone_header(const Table& batch, bool last);
  void check_pairing(const Table& last_batch) const;

  TableRequest request_;
  /// Describes the file, and holds no rows.
  Table table_;
  std::optional<Fields> fields_;
  std::vector<std::string> names_;
  TargetKind kind_ = TargetKind::unknown;
  Spool values_;
  Index rows_ = 0;
  /// The first row's first value, and how many rows have it.
  double first_value_ = 0;
  Index like_first_ = 0;
  Index rows_paired_ = 0;
  Index rows_left_out_ = 0;
};

}  // namespace sprintnn
