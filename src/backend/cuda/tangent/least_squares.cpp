#include "backend/cuda/tangent/least_squares.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "backend/cuda/matrix/gram_matrix.hpp"
#include "backend/cuda/tangent/rule_kernels.hpp"

namespace sprintnn::cuda {
namespace tangents {
namespace {

/// The bound rows and a point on the GPU, in one precision.
template <class Real>
class Operands {
 public:
  Operands(const Gpu& gpu, const ParameterLayout& layout, std::span<const double> flat)
      : layout_(layout), host_(layout.fixed.begin(), layout.fixed.end()), rows_(gpu), parameters_(gpu) {
    for (const auto [from, place] : layout.moves) host_[place] = static_cast<Real>(flat[from]);
    host_.insert(host_.end(), flat.begin(), flat.begin() + layout.table_values);
  }

  void set_rows(LeastSquares::Sets sets) {
    std::vector<Real> all;
    starts_.clear();
    for (const ResidualRows& set : sets) {
      starts_.push_back(std::ssize(all));
      all.insert(all.end(), set.factors.begin(), set.factors.end());
      all.insert(all.end(), set.rows.begin(), set.rows.end());
    }
    rows_.upload<Real>(all);
  }

  void set_point(std::span<const double> point) {
    for_each_learned([&](Index index, Real& value) { value = static_cast<Real>(point[index]); });
    parameters_.upload<Real>(host_);
  }

  void get_point(std::span<double> point) {
    parameters_.download<Real>(host_);
    for_each_learned([&](Index index, Real value) { point[index] = value; });
  }

  [[nodiscard]] Real* parameters() const { return parameters_.as<Real>(); }
  [[nodiscard]] Real* table() const { return parameters() + layout_.fixed.size(); }

  /// For some rows of the set with this number.
  [[nodiscard]] Arguments<Real> arguments(std::size_t set, const ResidualRule& rule, Index first,
                                          Index count) const {
    Arguments<Real> arguments{};
    arguments.parameters = parameters();
    arguments.table = table();
    arguments.factors = rows_.as<Real>() + starts_[set];
    arguments.rows = arguments.factors + rule.count() + first * rule.columns;
    arguments.count = count;
    return arguments;
  }

 private:
  template <class Visit>
  void for_each_learned(Visit visit) {
    Index index = 0;
    for (; index < layout_.learned_table_values; ++index) visit(index, host_[layout_.fixed.size() + index]);
    for (const ParameterLayout::Move& move : layout_.learned) visit(index++, host_[move.place]);
  }

  const ParameterLayout& layout_;
  std::vector<Real> host_;
  std::vector<Index> starts_;
  Buffer rows_;
  Buffer parameters_;
};

class GpuFit final : public LeastSquares {
 public:
  GpuFit(FitSpec spec, const Gpu& gpu) : LeastSquares(std::move(spec)), gpu_(gpu) {
    if (spec_.descending_rules > 0)
      rough_.emplace(gpu, layout_, std::span(spec_.rules).first(spec_.descending_rules),
                     gpu.properties().target.hopper);
    std::vector<int> places(layout_.learned.size());
    std::iota(places.begin(), places.end(), 0);
    in_order_.upload<int>(places);
    std::ranges::transform(layout_.learned, places.begin(), &ParameterLayout::Move::place);
    in_layout_.upload<int>(places);
  }

  void bind(Sets sets) override {
    LeastSquares::bind(sets);
    rows_are_new_ = true;
  }

  Vector residuals(const Vector& point) override {
    start(point);
    results_.reserve(residual_count() * sizeof(double));
    for_each_set([&](const ResidualRule& rule, Arguments<double> arguments, Index first_residual,
                     Index /*first_row*/) {
      arguments.residuals = results_.as<double>() + first_residual;
      kernels_.run(rule, arguments, false);
    });
    return download(results_, residual_count());
  }

  Vector transposed_times(const Vector& point, std::span<const double> weights, Vector* by_inputs) override {
    start(point);
    const Index inputs = by_inputs != nullptr ? std::ssize(spec_.scaling.scale) : 0;
    Index rows = 0;
    for (const ResidualRows& set : sets_) rows += set.row_count();
    results_.reserve((point.size() + rows * inputs) * sizeof(double));
    double* const results = results_.as<double>();
    const double* const given = weights_.upload(weights);
    for_each_set(
        [&](const ResidualRule& rule, Arguments<double> arguments, Index first_residual, Index first_row) {
          if (given != nullptr) arguments.weights = given + first_residual;
          if (by_inputs != nullptr) arguments.by_inputs = results + point.size() + first_row * inputs;
          kernels_.run(rule, arguments, true);
        });
    Finish<double> finish{};
    finish.places = in_order_.as<int>();
    finish.table_results = results;
    finish.results = results + layout_.learned_table_values;
    kernels_.finish(finish);
    Vector all = download(results_, std::ssize(point) + rows * inputs);
    if (by_inputs != nullptr) by_inputs->assign(all.begin() + std::ssize(point), all.end());
    all.resize(point.size());
    return all;
  }

  double make_gram(const Vector& point, bool of_rows) override {
    // Enough for the product to run at full speed, and little beside the matrix.
    constexpr Index kFewestResiduals = 4096;
    constexpr Index kUsualValues = Index{1} << 24U;
    start(point);
    GramMatrix& gram = this->gram();
    gram.reset(of_rows ? residual_count() : std::ssize(point));
    Index most = of_rows ? residual_count() : std::max(kFewestResiduals, kUsualValues / gram.padded_size());
    for (const ResidualRows& set : sets_) most = std::max(most, set.rule->count());
    most = std::min(most, residual_count());
    const Index depth = round_up(of_rows ? std::ssize(point) : most, gram::kSlab);
    const std::size_t bytes = gram.padded_size() * depth * sizeof(double);
    jacobian_.reserve(bytes);
    Index held = 0;
    const auto add_held = [&] {
      gram.add(jacobian_.as<double>(), depth);
      held = 0;
    };
    for (std::size_t index = 0; index < sets_.size(); ++index) {
      const ResidualRule& rule = *sets_[index].rule;
      for (Index first = 0, count = 0; first < sets_[index].row_count(); first += count) {
        if (most - held < rule.count()) add_held();
        if (held == 0) gpu_.fill(jacobian_.as<double>(), 0, bytes);
        count = std::min(sets_[index].row_count() - first, (most - held) / rule.count());
        Arguments<double> arguments = exact_.arguments(index, rule, first, count);
        arguments.by_residual = of_rows ? depth : 1;
        arguments.by_parameter = of_rows ? 1 : depth;
        arguments.jacobian = jacobian_.as<double>() + held * arguments.by_residual;
        kernels_.run(rule, arguments, false);
        held += count * rule.count();
      }
    }
    add_held();
    return gram.trace();
  }

  bool factor(std::span<const double> added) override { return gram().factor(added); }
  void solve(std::span<double> vector) override { gram().solve(vector); }

  void descend(AdamState& state, std::span<const Index> batches, std::span<const double> rates) override {
    if (!rounded_) rounded_.emplace(gpu_, layout_, spec_.parameters);
    Operands<float>& operands = *rounded_;
    operands.set_rows(sets_);
    operands.set_point(state.point);
    std::vector<float> moments(state.first.begin(), state.first.end());
    moments.insert(moments.end(), state.second.begin(), state.second.end());
    results_.upload<float>(moments);
    Finish<float> finish{};
    finish.places = in_layout_.as<int>();
    finish.results = operands.parameters();
    finish.table_results = operands.table();
    finish.first = results_.as<float>();
    finish.second = finish.first + state.point.size();
    finish.first_decay = AdamState::kFirstDecay;
    finish.second_decay = AdamState::kSecondDecay;
    finish.epsilon = AdamState::kEpsilon;
    for (Index step = 0; step < std::ssize(rates); ++step) {
      for (std::size_t index = 0; index < sets_.size(); ++index) {
        const ResidualRows& set = sets_[index];
        rough_.value().run(
            *set.rule,
            operands.arguments(index, *set.rule, batch_start(set, batches[index], step), batches[index]),
            true);
      }
      finish.rate = static_cast<float>(rates[step]);
      rough_.value().finish(finish);
    }
    operands.get_point(state.point);
    results_.download<float>(moments);
    std::copy_n(moments.begin(), state.first.size(), state.first.begin());
    std::copy_n(moments.begin() + std::ssize(state.first), state.second.size(), state.second.begin());
  }

 private:
  GramMatrix& gram() { return *gram_.get(); }

  void start(const Vector& point) {
    if (std::exchange(rows_are_new_, false)) exact_.set_rows(sets_);
    exact_.set_point(point);
  }

  /// Calls `visit(rule, arguments, its first residual, its first row)`.
  template <class Visit>
  void for_each_set(Visit visit) const {
    Index residuals = 0;
    Index rows = 0;
    for (std::size_t index = 0; index < sets_.size(); ++index) {
      const ResidualRows& set = sets_[index];
      visit(*set.rule, exact_.arguments(index, *set.rule, 0, set.row_count()), residuals, rows);
      residuals += set.row_count() * set.rule->count();
      rows += set.row_count();
    }
  }

  static Vector download(const Buffer& buffer, Index count) {
    Vector values(count);
    buffer.download<double>(values);
    return values;
  }

  const Gpu& gpu_;
  ParameterLayout layout_{spec_.rules.front()->graph, spec_.scaling, spec_.unknowns};
  RuleKernels<double> kernels_{gpu_, layout_, spec_.rules, false};
  Operands<double> exact_{gpu_, layout_, spec_.parameters};
  bool rows_are_new_ = false;
  /// Both for Adam.
  std::optional<RuleKernels<float>> rough_;
  std::optional<Operands<float>> rounded_;
  std::shared_future<std::unique_ptr<GramMatrix>> gram_ =
      std::async(std::launch::async, [&gpu = gpu_] { return std::make_unique<GramMatrix>(gpu); });
  /// For each value of a part of the gradient: its own number, and its place among the parameters.
  Buffer in_order_{gpu_};
  Buffer in_layout_{gpu_};
  Buffer weights_{gpu_};
  Buffer results_{gpu_};
  Buffer jacobian_{gpu_};
};

}  // namespace
}  // namespace tangents

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec, const Gpu& gpu) {
  return std::make_unique<tangents::GpuFit>(std::move(spec), gpu);
}

}  // namespace sprintnn::cuda
