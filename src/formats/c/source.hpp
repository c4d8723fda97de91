// Collects the arrays and functions of one file of C.
#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn::c {

/// The shortest text that a compiler reads as this very number.
std::string literal(float number);
std::string literal(double number);
std::string literal(int number);

/// A text or a whole number, to put into a pattern.
struct Filling {
  std::string_view key;
  std::string text;

  Filling(std::string_view name, std::string value) : key(name), text(std::move(value)) {}
  Filling(std::string_view name, Index value) : key(name), text(std::to_string(value)) {}
};

/// Replaces each `$key`. Unlike a format string, such a pattern leaves the braces of C as they are.
std::string filled(std::string_view pattern, std::initializer_list<Filling> fillings);

/// Where some floats begin: in the scratch array that all functions share, or in an array of constants.
struct Place {
  Index offset = 0;
  std::string array = "work";

  [[nodiscard]] Place operator+(Index more) const { return {offset + more, array}; }
  [[nodiscard]] std::string text() const;
};

/// A function's parameter, and what one call passes for it.
struct Argument {
  std::string declaration;
  std::string value;
};

Argument reads(std::string_view name, const Place& place);
Argument writes(std::string_view name, const Place& place);

class Source {
 public:
  /// Every name in the file starts with `prefix`, so that a program can hold several models.
  Source(std::string prefix, bool for_cuda) : prefix_(std::move(prefix)), for_cuda_(for_cuda) {}

  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  [[nodiscard]] bool for_cuda() const { return for_cuda_; }

  /// Each defines an array of constants, which may not be empty, and returns its name.
  std::string array(std::string_view name, std::span<const float> values);
  std::string array(std::string_view name, std::span<const double> values);
  std::string array(std::string_view name, std::span<const int> values);

  /// Returns a statement that calls a function with this body. Layers and members that are alike share one.
  std::string call(std::string_view name, const std::vector<Argument>& arguments, std::string_view body);

  [[nodiscard]] const std::string& arrays() const { return arrays_; }
  [[nodiscard]] const std::string& functions() const { return functions_; }

 private:
  template <class Number>
  std::string define_array(std::string_view type, std::string_view name, std::span<const Number> values);
  std::string numbered(std::string_view name);
  [[nodiscard]] std::string_view qualifiers() const { return for_cuda_ ? "static __device__" : "static"; }

  std::string prefix_;
  bool for_cuda_;
  std::string arrays_;
  std::string functions_;
  std::map<std::string, int> counts_;
  /// The name of each function, by its parameters and body.
  std::map<std::string, std::string> defined_;
};

/// A function's body in braces, with each line indented by the braces around it.
std::string braced(std::string_view body);

}  // namespace sprintnn::c
