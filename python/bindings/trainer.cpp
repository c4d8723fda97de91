// `Trainer` in Python takes all that `Model.predict` does, so its rows come as datasets.
#include <mutex>

#include "bindings.hpp"
#include "model/conformity.hpp"
#include "model/internals.hpp"
#include "train/learner.hpp"

namespace sprintnn::python {
namespace {

class BoundTrainer {
 public:
  BoundTrainer(const BoundModel& start, const nb::dict& options)
      : start_(start.model), learner_(Internals::fitted(start_), trainer_options_of(options)) {}

  double step(const Dataset& data, const Contiguous<double>& targets,
              const std::optional<Contiguous<float>>& weights) {
    return with_rows(data, [&](const Samples& rows) {
      return learner_.step(rows, span_of(targets), weights ? span_of(*weights) : std::span<const float>());
    });
  }

  nb::object predict(const Dataset& data) {
    const std::size_t columns = Internals::fitted(start_).targets.columns().size();
    std::vector<double> values(data.rows() * columns);
    with_rows(data, [&](const Samples& rows) { learner_.predict(rows, std::span(values)); });
    return to_numpy(std::move(values), {data.rows(), columns});
  }

  BoundModel model() {
    return in_turn([&] { return BoundModel{Internals::model(learner_.model())}; });
  }

  double learning_rate() {
    return in_turn([&] { return learner_.learning_rate(); });
  }

  void set_learning_rate(double rate) {
    in_turn([&] { learner_.set_learning_rate(rate); });
  }

 private:
  /// Without the GIL, so threads that share a trainer need the mutex.
  template <class Work>
  std::invoke_result_t<Work> in_turn(Work work) {
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    return work();
  }

  template <class Work>
  std::invoke_result_t<Work, Samples> with_rows(const Dataset& data, Work work) {
    const Dataset conforming = conformed(Internals::fitted(start_), data);
    const Table& table = Internals::table(conforming);
    return in_turn([&] {
      learner_.expect_gaps_of(table);
      return work(table.samples());
    });
  }

  Model start_;
  Learner learner_;
  std::mutex mutex_;
};

}  // namespace

void bind_trainer(nb::module_& module) {
  nb::class_<BoundTrainer>(module, "Trainer")
      .def(nb::init<const BoundModel&, const nb::dict&>())
      .def("step", &BoundTrainer::step, nb::arg(), nb::arg(), nb::arg().none())
      .def("predict", &BoundTrainer::predict)
      .def("model", &BoundTrainer::model)
      .def("learning_rate", &BoundTrainer::learning_rate)
      .def("set_learning_rate", &BoundTrainer::set_learning_rate);
}

}  // namespace sprintnn::python
