// The name of every option value. A formula's struct in expr/ is its name in CamelCase.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "sprintnn/options.hpp"

namespace sprintnn {

/// In the order of the enumeration.
template <class Enum>
constexpr std::array<std::string_view, 0> kNames{};

// clang-format off
#define SPRINTNN_NAME(enumerator, name, formula, arguments) name,
template <> inline constexpr auto kNames<Activation> = std::to_array<std::string_view>(
    {SPRINTNN_ACTIVATIONS(SPRINTNN_NAME)});
#undef SPRINTNN_NAME
template <> inline constexpr auto kNames<Loss> = std::to_array<std::string_view>(
    {"auto", "cross-entropy", "binary-cross-entropy", "squared", "absolute", "huber", "poisson", "gamma",
     "tweedie", "quantile", "expression"});
template <> inline constexpr auto kNames<TargetTransform> = std::to_array<std::string_view>(
    {"none", "log"});
template <> inline constexpr auto kNames<Metric> = std::to_array<std::string_view>(
    {"auto", "log-loss", "rmse", "auc", "accuracy", "mae"});
template <> inline constexpr auto kNames<Optimizer> = std::to_array<std::string_view>(
    {"sgd", "adam", "adamw", "nesterov", "lbfgs", "lm"});
template <> inline constexpr auto kNames<RateSchedule> = std::to_array<std::string_view>(
    {"constant", "cosine", "one-cycle", "invscaling", "adaptive"});
template <> inline constexpr auto kNames<Scaling> = std::to_array<std::string_view>(
    {"auto", "standard", "robust", "quantile"});
template <> inline constexpr auto kNames<Effort> = std::to_array<std::string_view>(
    {"auto", "quick", "thorough"});
template <> inline constexpr auto kNames<Task> = std::to_array<std::string_view>(
    {"auto", "classify", "regress", "multilabel"});
template <> inline constexpr auto kNames<Precision> = std::to_array<std::string_view>(
    {"auto", "fp32", "bf16"});
template <> inline constexpr auto kNames<Schedule> = std::to_array<std::string_view>(
    {"auto", "sequential", "graph", "tiles", "fused"});
// clang-format on

/// As the command and the files spell it.
template <class Enum>
std::string_view name_of(Enum value) {
  return kNames<Enum>.at(static_cast<std::size_t>(value));
}

/// The place of `name` among `names`, with underscores taken for hyphens. Throws `OptionError`, listing the
/// names, for an unknown one.
std::size_t place_of_name(std::span<const std::string_view> names, std::string_view name);

template <class Enum>
Enum from_name(std::string_view name) {
  return static_cast<Enum>(place_of_name(kNames<Enum>, name));
}

/// "leaky-relu" gives "LeakyRelu".
std::string formula_name(std::string_view name);

}  // namespace sprintnn
