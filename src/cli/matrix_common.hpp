// What the commands on matrices share.
#pragma once

#include <initializer_list>

#include "cli/common.hpp"
#include "devices/matrix_devices.hpp"
#include "formats/matrix/matrix_file.hpp"

namespace sprintnn::cli {

enum class MatrixType { as_stored, float32, float64 };

struct MatrixArguments {
  std::filesystem::path output;
  MatrixType type = MatrixType::as_stored;
  Execution execution;
  OutputStyle style;
  TextOptions text;

  /// Reads a file, and prints its notes.
  template <class T>
  MatrixArray<T> read(MatrixReader& reader) const {
    MatrixArray<T> matrix = reader.read<T>();
    for (const std::string& note : reader.notes()) print_note(note, style);
    return matrix;
  }

  /// Unless `type` says, float32 only if every input is.
  [[nodiscard]] bool in_float32(std::initializer_list<const MatrixReader*> inputs) const;
};

Flag type_flag(std::string help, MatrixType& type);

/// The output, the type, the device and the style.
void add_matrix_flags(Command& command, MatrixArguments& arguments);

/// With the device named, so that the report tells where the job really ran.
Execution settled_execution(const MatrixArguments& arguments, const MatrixJob& job);

/// Notes what was written, or with --json prints `figures` with the result's shape, type and device.
void report_matrix(const MatrixArguments& arguments, const std::string& device,
                   const std::vector<Index>& shape, std::string_view type, Json figures);

}  // namespace sprintnn::cli
