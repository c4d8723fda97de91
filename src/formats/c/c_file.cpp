#include "formats/c/c_file.hpp"

#include <algorithm>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/c/legend.hpp"
#include "formats/c/model_printer.hpp"

namespace sprintnn {
namespace c {
namespace {

/// Half of the usual stack on Linux.
constexpr Index kMostStackBytes = 4 << 20U;
/// CUDA's limit on a thread's local memory.
constexpr Index kMostLocalBytes = 512 << 10U;

constexpr std::string_view kFilePattern =
    R"(/* A model exported by sprintnn. It needs only math.h, and allocates nothing.
 *
 * $name_predict reads $name_FEATURES values and writes $name_OUTPUTS.
 * $name_jacobian also writes the derivative of each output by each feature, as [output][feature].
 * Their scratch arrays take $predictBytes and $jacobianBytes of the stack.
$precision *
$legend */
#ifndef $name_SPRINTNN_MODEL
#define $name_SPRINTNN_MODEL

#include <math.h>

#define $name_FEATURES $features
#define $name_OUTPUTS $outputs

/* Defined as `static`, this moves the scratch arrays off the stack. Only one thread may then call at a time. */
#ifndef $name_STORAGE
$storage
#endif
$guard
$declarations$arrays
$functions$definitions#endif
)";

constexpr std::string_view kAboutFloat64 =
    " * Some of its values lie so far from 0 that a float loses their digits, so prefer the functions whose\n"
    " * names end in _float64.\n";

/// Compilers may then drop the test for the NaN that such a number turns into.
constexpr std::string_view kFiniteMathGuard = R"(
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This model marks missing values with NaN; add -fno-finite-math-only"
#endif
)";

constexpr std::string_view kDeclarationsPattern = R"(#ifdef __cplusplus
extern "C" {
#endif
$prototypes#ifdef __cplusplus
}
#endif

)";

/// The file's name as an identifier.
std::string prefix_for(const std::filesystem::path& path) {
  std::string name = path.stem().string();
  std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  return is_letter(name.front()) ? name : "model_" + name;
}

bool has_offsets(const FittedModel& model) {
  return !model.schema.offsets.empty() || !model.targets.offsets.empty();
}

struct EntryPoints {
  std::string prototypes;
  std::string definitions;
};

EntryPoints entry_points(const ModelPrinter& printer, const std::string& name, std::string_view qualifiers,
                         bool with_float64) {
  EntryPoints points;
  const auto add = [&](const std::string& signature, const std::string& body) {
    points.prototypes += signature + ";\n";
    points.definitions += fmt::format("{}{} {}\n", qualifiers, signature, braced(body));
  };
  const auto add_both = [&](const std::string& type, std::string_view suffix) {
    const std::string rows = fmt::format("const {0}* features, {0}* outputs", type);
    add(fmt::format("void {}_predict{}({})", name, suffix, rows), printer.predict(type));
    add(fmt::format("void {}_jacobian{}({}, {}* jacobian)", name, suffix, rows, type),
        printer.jacobian(type));
  };
  add_both("float", "");
  if (with_float64) add_both("double", "_float64");
  return points;
}

std::string default_storage(const std::string& name, Index bytes) {
  if (bytes <= kMostStackBytes) return fmt::format("#define {}_STORAGE", name);
  return fmt::format(
      R"(#error "This model needs {} of stack; define {}_STORAGE as static, or as nothing if there is room")",
      format_bytes(bytes), name);
}

std::string source_text(const std::filesystem::path& path, const FittedModel& model) {
  const bool for_cuda = is_one_of(path.extension().string(), {".cu"});
  const bool is_header = is_one_of(path.extension().string(), {".h"});
  const std::string name = prefix_for(path);
  Source source(name, for_cuda);
  const ModelPrinter printer(source, model);
  if (for_cuda && printer.jacobian_bytes() >= kMostLocalBytes) {
    fail<DataError>(
        "{}: one row of this model needs {}, and a CUDA thread has at most {}; export it as .c or .onnx",
        path.string(), format_bytes(printer.jacobian_bytes()), format_bytes(kMostLocalBytes));
  }
  const std::string_view host_qualifiers = is_header ? "static inline " : "";
  const EntryPoints points =
      entry_points(printer, name, for_cuda ? "__device__ " : host_qualifiers, has_offsets(model));
  return filled(
      kFilePattern,
      {{"name", name},
       {"predictBytes", format_bytes(printer.predict_bytes())},
       {"jacobianBytes", format_bytes(printer.jacobian_bytes())},
       {"precision", std::string(has_offsets(model) ? kAboutFloat64 : "")},
       {"legend", legend(model)},
       {"features", model.input_map.row_size()},
       {"outputs", std::ssize(model.targets.columns())},
       {"storage", default_storage(name, printer.jacobian_bytes())},
       {"guard", std::string(printer.has_missing_numbers() ? kFiniteMathGuard : "")},
       {"declarations",
        for_cuda || is_header ? "" : filled(kDeclarationsPattern, {{"prototypes", points.prototypes}})},
       {"arrays", source.arrays()},
       {"functions", source.functions()},
       {"definitions", points.definitions}});
}

}  // namespace
}  // namespace c

bool has_c_name(const std::filesystem::path& path) {
  return is_one_of(path.extension().string(), {".c", ".h", ".cu"});
}

void write_c(const std::filesystem::path& path, const FittedModel& model) {
  write_file(path, c::source_text(path, model));
}

}  // namespace sprintnn
