// usage: one_row MODEL   prints the microseconds that `Predictor` takes for a row of random numbers
// After `cmake --preset test`, build it with `cmake --build build --target one_row`.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>
#include <sprintnn/sprintnn.hpp>

int main(int count, char** arguments) try {
  constexpr std::size_t kRows = 1000;
  constexpr int kRounds = 21;
  if (count != 2) throw std::invalid_argument("usage: one_row MODEL");
  sprintnn::Predictor predictor(sprintnn::Model::load(arguments[1]));
  const std::size_t width = predictor.features();
  // Rows differ, so that no branch learns which units are silent.
  std::vector<float> rows(kRows * width);
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (float& value : rows) value = normal(random);

  std::vector<double> times;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t row = 0; row < kRows; ++row)
      predictor.predict(std::span(rows).subspan(row * width, width));
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    times.push_back(time.count() / kRows);
  }
  std::ranges::sort(times);
  std::cout << times[kRounds / 2] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
