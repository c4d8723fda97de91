#include "pde/problem_file.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/input_stream.hpp"
#include "core/text.hpp"
#include "expr/parser.hpp"

namespace sprintnn {
namespace pde {
namespace {

class ProblemReader {
 public:
  explicit ProblemReader(const std::string& source) { problem_.source = source; }

  PdeProblem read(const toml::table& file) && {
    require_keys(file, {"inputs", "outputs", "constants", "equations", "conditions", "periodic", "form",
                        "inside", "data", "unknowns", "network"});
    for (const auto& [name, value] : entries(file, "constants", R"({ nu = "0.01 / pi" })"))
      problem_.constants.emplace(name, number(*value, name));
    for (const auto& [name, value] : entries(file, "unknowns", "{ nu = 0.1 }"))
      problem_.unknowns.emplace(name, number(*value, name));
    for (const auto& [name, value] : entries(file, "inputs", "{ x = [-1, 1], t = [0, 1] }")) {
      const toml::array* const ends = value->as_array();
      if (ends == nullptr || ends->size() != 2)
        refuse(*value, fmt::format("give the two ends of the input {}, as in [0, 1]", in_quotes(name)));
      problem_.inputs.push_back({name, number(ends->front(), name), number(ends->back(), name)});
    }
    for (const auto& [name, value] : entries(file, "form", R"({ u = "x*(1 - x)*net" })"))
      problem_.form.emplace(name, text(*value, "a form"));
    for (const toml::node* const item : items(file, "conditions"))
      problem_.conditions.push_back(condition(*item));
    for (const auto& [key, list] :
         {std::pair("outputs", &problem_.outputs), std::pair("equations", &problem_.equations),
          std::pair("periodic", &problem_.periodic)}) {
      for (const toml::node* const item : items(file, key))
        list->push_back(text(*item, fmt::format("each of '{}'", key)));
    }
    if (const toml::node* const inside = file.get("inside")) problem_.inside = text(*inside, "'inside'");
    if (const toml::node* const data = file.get("data")) problem_.data = text(*data, "'data'");
    if (const toml::node* const network = file.get("network")) problem_.network = text(*network, "'network'");
    return std::move(problem_);
  }

 private:
  using Entries = std::vector<std::pair<std::string, const toml::node*>>;

  [[noreturn]] void refuse(const toml::node& at, const std::string& mistake) const {
    fail<DataError>("{}, line {}: {}", problem_.source, at.source().begin.line, mistake);
  }

  void require_keys(const toml::table& table, std::initializer_list<std::string_view> known) const {
    for (const auto& [key, value] : table) {
      if (std::ranges::count(known, key.str()) == 0) {
        refuse(value, fmt::format("{} is no key here; the keys are {}", in_quotes(key.str()),
                                  fmt::join(known, ", ")));
      }
    }
  }

  /// In the file's order, which is that of the model's features, and lets a constant use earlier ones.
  [[nodiscard]] Entries entries(const toml::table& file, std::string_view key,
                                std::string_view example) const {
    Entries found;
    const toml::node* const node = file.get(key);
    if (node == nullptr) return found;
    if (!node->is_table()) refuse(*node, fmt::format("'{0}' must be a table, as in {0} = {1}", key, example));
    for (const auto& [name, value] : *node->as_table()) found.emplace_back(name.str(), &value);
    std::ranges::sort(found, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    return found;
  }

  /// One item may stand for a list of one.
  static std::vector<const toml::node*> items(const toml::table& file, std::string_view key) {
    const toml::node* const node = file.get(key);
    if (node == nullptr) return {};
    if (!node->is_array()) return {node};
    std::vector<const toml::node*> found;
    for (const toml::node& item : *node->as_array()) found.push_back(&item);
    return found;
  }

  [[nodiscard]] std::string text(const toml::node& node, std::string_view what) const {
    if (!node.is_string()) refuse(node, fmt::format("{} must be a text in quotes", what));
    return node.as_string()->get();
  }

  [[nodiscard]] double number(const toml::node& node, std::string_view name) const {
    if (node.is_integer()) return static_cast<double>(node.as_integer()->get());
    if (node.is_floating_point()) return node.as_floating_point()->get();
    if (!node.is_string())
      refuse(node, fmt::format("{} needs a number, or an expression in quotes", in_quotes(name)));
    const auto find = [&](std::string_view wanted) -> std::optional<expr::Expr> {
      const auto found = problem_.constants.find(std::string(wanted));
      return found != problem_.constants.end() ? std::optional(found->second) : std::nullopt;
    };
    try {
      return expr::parse(node.as_string()->get(), {find, "use numbers, pi and earlier constants"}).value();
    } catch (const OptionError& error) {
      refuse(node, fmt::format("in {}, {}", in_quotes(name), error.what()));
    }
  }

  [[nodiscard]] PdeProblem::Condition condition(const toml::node& node) const {
    const toml::table* const table = node.as_table();
    if (table != nullptr) require_keys(*table, {"where", "holds"});
    if (table == nullptr || table->size() != 2)
      refuse(node, R"(a condition has two parts, as in { where = "x = 0", holds = "u = 1" })");
    return {text(table->at("where"), "'where'"), text(table->at("holds"), "'holds'")};
  }

  PdeProblem problem_;
};

}  // namespace

PdeProblem read_problem(std::string_view text, const std::string& source) {
  // toml++ recurses for each part of a dotted key, so this also bounds its stack.
  constexpr std::size_t kMostDots = 2000;
  if (static_cast<std::size_t>(std::ranges::count(text, '.')) > kMostDots)
    fail<DataError>("{}: it is too long for a problem file; put measurements in a file of their own", source);
  try {
    return ProblemReader(source).read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    fail<DataError>("{}, line {}, character {}: this is not TOML in UTF-8 ({}); correct it", source,
                    error.source().begin.line, error.source().begin.column, error.description());
  }
}

}  // namespace pde

PdeProblem PdeProblem::load(const std::filesystem::path& path) {
  constexpr std::size_t kMostBytes = 1U << 20U;
  InputStream stream(path);
  const std::string_view text = stream.peek(kMostBytes + 1);
  if (text.size() > kMostBytes) fail<DataError>("{}: it is too large for a problem file", stream.name());
  PdeProblem problem = pde::read_problem(text, stream.name());
  if (!problem.data.empty()) problem.data = path.parent_path() / problem.data;
  return problem;
}

}  // namespace sprintnn
