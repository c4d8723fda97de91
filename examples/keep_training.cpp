// Keeps a model of a pump up to date while the pump wears, in a loop that allocates nothing.
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>
#include <sprintnn/sprintnn.hpp>

int main() try {
  constexpr std::size_t kRows = 128;
  std::mt19937 random(1);
  std::uniform_real_distribution<float> share(0, 1);
  std::vector<float> settings(2 * kRows);
  std::vector<float> flows(kRows);
  const auto measure = [&](float wear) {
    for (std::size_t row = 0; row < kRows; ++row) {
      const float speed = settings[2 * row] = 1000 + 2000 * share(random);
      const float pressure = settings[2 * row + 1] = 5 * share(random);
      flows[row] = 0.02F * speed - (1 + wear) * pressure * pressure;
    }
  };

  measure(0);
  const sprintnn::Dataset when_new({.features = settings, .columns = 2, .targets = flows});
  const sprintnn::Model model = sprintnn::train(when_new, {.hidden = {32, 32}}).model;

  constexpr int kSteps = 2000;
  sprintnn::Trainer trainer(model, {.learning_rate = 1e-3});
  for (int step = 1; step <= kSteps; ++step) {
    measure(static_cast<float>(step) / kSteps);
    trainer.step(settings, flows);
  }

  measure(1);
  const sprintnn::Dataset when_worn({.features = settings, .columns = 2, .targets = flows});
  const double stale = model.evaluate(when_worn).rmse.value_or(NAN);
  const double kept_up = trainer.model().evaluate(when_worn).rmse.value_or(NAN);
  std::cout << "On the worn pump the first model errs by " << stale << ", and the one that kept training by "
            << kept_up << '\n';
  return kept_up < stale / 10 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
