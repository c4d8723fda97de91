// Neural fields: a picture or a volume, fitted as a function of its coordinates.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sprintnn/device.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn {

/// Values with the last axis innermost. The shape is (height, width) or (depth, height, width), and may have
/// channels after those. Of three axes, a last one of up to 4 counts as channels.
struct FieldArray {
  std::vector<std::size_t> shape;
  std::vector<float> values;
};

struct FieldProgress {
  int steps_done = 0;
  int steps = 0;
  double psnr = 0;  ///< In dB, of the latest batches.
};

struct FieldOptions {
  /// As `TrainOptions::network`. Empty: a hash grid that suits the data's size, and two layers of 64.
  std::string network = {};
  /// Unset: 2,000, and up to 10,000 for large data.
  std::optional<int> steps = {};
  /// The cells in a step. Unset: 262,144 on a GPU and 16,384 on the CPU.
  std::optional<int> batch = {};
  /// The peak rate. Unset: one that suits the network's encoding.
  std::optional<double> learning_rate = {};
  std::uint64_t seed = 0;
  Execution execution = {};
  /// Asks for `FieldResult::report`.
  bool report = false;
  /// Once another thread or a signal handler sets it, the fit returns its model so far.
  const std::atomic<bool>* stop = nullptr;
  /// Called on the calling thread several times a second.
  std::function<void(const FieldProgress&)> on_progress = {};
};

struct FieldResult {
  /// Its features are x, y and z from 0 to 1, at the centres of the cells; x runs along the last axis. It
  /// gives a picture's stored values from 0 to 1, and an array's in their own units.
  Model model;
  /// In dB, over all the stored values, or if the fit was stopped over its latest batches. The peak is a
  /// picture's white, 255 for an array of bytes that is no mask, and the range of any other array.
  double psnr;
  int steps;
  int batch;
  double seconds;
  std::string network;
  std::string device;
  Precision precision;
  /// A self-contained HTML page, if `FieldOptions::report` asked for one and the fit was not stopped.
  std::string report;
  bool stopped;
  std::string gpu_passed_over;  ///< As in `TrainResult`.
};

/// From a PNG, JPEG or .npy file. The same data, options and device give a bit-identical model.
FieldResult fit_field(const std::filesystem::path& path, const FieldOptions& options = {});
FieldResult fit_field(const FieldArray& array, const FieldOptions& options = {});

struct RenderOptions {
  /// The width and height, and for a volume the depth, without which it gives its middle slice. Empty: the
  /// size that the field was fitted at.
  std::vector<std::size_t> size = {};
  Execution execution = {};
};

/// Predicts the centre of each cell. The model is a field, or any other that starts with an encoding of two
/// or three coordinates, which is drawn over the box of its training data. One channel gets no axis.
FieldArray render(const Model& model, const RenderOptions& options = {});
/// The same into a .png or .npy file, which is replaced whole or not at all.
void render_file(const Model& model, const std::filesystem::path& path, const RenderOptions& options = {});

}  // namespace sprintnn
