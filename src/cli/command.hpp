// A command described as data. Only parser.cpp includes CLI11, which is slow to compile.
#pragma once

#include <charconv>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"

namespace sprintnn::cli {

struct Flag {
  std::string names;  ///< Such as "-o,--output". Without dashes it is positional.
  std::string value;  ///< What the help calls its value; empty for a switch.
  std::string help;
  /// Takes the value, or throws `OptionError`.
  std::function<void(const std::string&)> set;
  bool required = false;
  bool repeats = false;
  std::string heading = {};
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples = {};
  std::vector<Flag> flags = {};
  std::function<void()> run = {};
  std::vector<Command> subcommands = {};

  void add(const std::vector<Flag>& more) { flags.insert(flags.end(), more.begin(), more.end()); }

  /// Lists the flags that `add_flags` adds under this heading in the help.
  void under(const std::string& heading, const std::function<void()>& add_flags) {
    const std::size_t first = flags.size();
    add_flags();
    for (std::size_t i = first; i < flags.size(); ++i) flags[i].heading = heading;
  }
};

/// Parses the arguments and runs the command that they name. Returns the exit status, unless that throws.
int parse_and_run(const Command& program, int count, char** arguments);

template <class T>
void parse_into(const std::string& text, T& value) {
  if constexpr (std::is_enum_v<T>) {
    value = from_name<T>(text);
  } else if constexpr (std::is_arithmetic_v<T>) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) {
      fail<OptionError>("{} is not a {}number in range", in_quotes(text),
                        std::is_integral_v<T> ? "whole " : "");
    }
  } else {
    value = text;
  }
}

template <class T>
void parse_into(const std::string& text, std::optional<T>& value) {
  parse_into(text, value.emplace());
}

/// Items separated by commas; "none" is no items.
template <class T>
void parse_into(const std::string& text, std::vector<T>& values) {
  values.clear();
  if (text.empty() || (std::is_arithmetic_v<T> && text == "none")) return;
  for (const std::string_view part : split_at(text, ','))
    parse_into(std::string(part), values.emplace_back());
}

template <class T>
Flag option(std::string names, std::string value, std::string help, T& target) {
  return {std::move(names), std::move(value), std::move(help),
          [&target](const std::string& text) { parse_into(text, target); }};
}

/// `target` is a bool, or an optional one.
Flag toggle(std::string names, std::string help, auto& target, bool when_given = true) {
  return {std::move(names), "", std::move(help),
          [&target, when_given](const std::string&) { target = when_given; }};
}

inline Flag required(Flag flag) {
  flag.required = true;
  return flag;
}

Command train_command();
Command search_command();
Command field_command();
Command render_command();
Command pde_command();
Command predict_command();
Command eval_command();
Command inspect_command();
Command plan_command();
Command divergence_command();
Command matmul_command();
Command invert_command();
Command convert_command();
Command digits_command();
Command devices_command();
Command bench_command();

}  // namespace sprintnn::cli
