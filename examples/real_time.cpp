// Learns a controller for a pendulum, and then runs it in a loop that allocates nothing. It also saves the
// controller under each name that it is given, such as controller.c.
#include <array>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>
#include <sprintnn/sprintnn.hpp>

int main(int count, char** arguments) try {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> within(-1.5F, 1.5F);
  std::vector<float> states;
  std::vector<float> torques;
  for (int row = 0; row < 2000; ++row) {
    const float angle = within(random);
    const float speed = within(random);
    states.insert(states.end(), {angle, speed});
    torques.push_back(-std::sin(angle) - 4 * angle - 3 * speed);
  }
  const sprintnn::Dataset data({.features = states, .columns = 2, .targets = torques});
  const sprintnn::Model model = sprintnn::train(data, {.hidden = {32, 32}}).model;
  for (int i = 1; i < count; ++i) model.save(arguments[i]);

  sprintnn::Predictor controller(model);
  constexpr float kTick = 0.001F;
  float angle = 1;
  float speed = 0;
  for (int tick = 0; tick < 10000; ++tick) {
    const float torque = controller.predict(std::array{angle, speed})[0];
    speed += kTick * (std::sin(angle) + torque);
    angle += kTick * speed;
  }
  std::cout << "After ten seconds the pendulum is " << angle << " radians from upright\n";
  return std::abs(angle) < 0.1F ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
