// A problem with its expressions parsed and checked.
#pragma once

#include <optional>

#include "sprintnn/pde.hpp"
#include "step/residuals.hpp"

namespace sprintnn::pde {

constexpr std::size_t kMostInputs = 4;
constexpr std::size_t kHighestDerivative = 4;

/// A part of the domain. In its expressions, variable i is input i.
struct Region {
  struct Face {
    int input;
    double value;
  };

  /// The inputs that have one value.
  std::vector<Face> fixed = {};
  expr::Expr filter = 1;
  /// If set, it lies on the edge that `inside` cuts, or on one of these faces of the box.
  std::optional<std::vector<Face>> boundary = {};
};

/// Residuals that share their points.
struct Group {
  enum class Kind { equations, condition, data };

  Kind kind = Kind::equations;
  /// Both for messages: of the group, and of each residual.
  std::string place;
  std::vector<std::string> names = {};
  std::vector<expr::Expr> residuals = {};
  Region region = {};
  /// For the data: in each row, the inputs and then a measurement for each residual.
  std::vector<double> rows = {};
};

struct System {
  /// Throws `DataError`, which names the place. The problem must outlive it.
  explicit System(const PdeProblem& given);

  [[nodiscard]] int inputs() const { return static_cast<int>(problem.inputs.size()); }
  [[nodiscard]] int outputs() const { return static_cast<int>(problem.outputs.size()); }
  [[nodiscard]] int columns(const Group& group) const {
    return inputs() + static_cast<int>(group.kind == Group::Kind::data ? group.residuals.size() : 0);
  }
  /// The time of an initial-value problem, in which nothing later bears on what is earlier.
  [[nodiscard]] std::optional<int> marching_input() const;
  [[noreturn]] void refuse(std::string_view place, std::string_view mistake) const;

  const PdeProblem& problem;
  /// Its first variables are the inputs. The unknowns are numbered in the order of their names.
  SymbolTable symbols;
  expr::Expr inside = 1;
  /// For each output that has one. The variable after the inputs is the network's own output.
  std::vector<std::optional<expr::Expr>> forms;
  /// The equations come first.
  std::vector<Group> groups;
  /// What the user should know of how the problem was understood.
  std::vector<std::string> notes;
};

}  // namespace sprintnn::pde
