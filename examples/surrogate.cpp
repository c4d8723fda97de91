// Fits a smooth surrogate to a costly simulation, and follows its gradient to the best design.
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>
#include <sprintnn/sprintnn.hpp>

namespace {

/// Least at a length of 3 and an angle of -1.
float simulate_drag(float length, float angle) {
  return std::cosh(0.5F * (length - 3)) + 0.4F * (angle + 1) * (angle + 1);
}

}  // namespace

int main() try {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> lengths(0, 5);
  std::uniform_real_distribution<float> angles(-3, 2);
  std::vector<float> designs;
  std::vector<float> drags;
  for (int row = 0; row < 2000; ++row) {
    const float length = lengths(random);
    const float angle = angles(random);
    designs.insert(designs.end(), {length, angle});
    drags.push_back(simulate_drag(length, angle));
  }
  const sprintnn::Dataset data({.features = designs, .columns = 2, .targets = drags});
  // ReLU would make the gradient jump.
  const sprintnn::Model surrogate =
      sprintnn::train(data,
                      {.hidden = {32, 32}, .activation = sprintnn::Activation::silu, .learning_rate = 0.02})
          .model;

  std::vector<float> design{0.5F, 1.5F};
  for (int step = 0; step < 60; ++step) {
    const std::vector<float> slope =
        surrogate.gradients(sprintnn::Dataset({.features = design, .columns = 2}));
    for (std::size_t i = 0; i < design.size(); ++i) design[i] -= 0.5F * slope[i];
  }
  std::cout << "The least drag is at length " << design[0] << " and angle " << design[1] << '\n';
  return std::hypot(design[0] - 3, design[1] + 1) < 0.2F ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
