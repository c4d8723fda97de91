// Learns which points lie inside a circle, saves the model, loads it again, and predicts.
#include <cstdlib>
#include <iostream>
#include <random>
#include <sprintnn/sprintnn.hpp>

int main() try {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> coordinate(-1, 1);
  std::vector<float> points;
  std::vector<std::string> labels;
  for (int row = 0; row < 2000; ++row) {
    const float x = coordinate(random);
    const float y = coordinate(random);
    points.insert(points.end(), {x, y});
    labels.emplace_back(x * x + y * y < 0.5F ? "inside" : "outside");
  }

  // From a file it would be sprintnn::Dataset::load("points.csv", {.target = {"place"}}).
  const sprintnn::Dataset data({.features = points, .columns = 2, .labels = labels});
  const sprintnn::TrainResult result = sprintnn::train(data, {.hidden = {32, 32}});
  std::cout << "Accuracy on held-out rows: " << *result.validation->accuracy << '\n';
  result.model.save("circle.safetensors");

  const sprintnn::Model model = sprintnn::Model::load("circle.safetensors");
  const std::vector<float> point{0.1F, -0.2F};
  const sprintnn::Predictions predicted = model.predict(sprintnn::Dataset({.features = point, .columns = 2}));
  const std::string& place = model.classes()[predicted.classes[0]];
  std::cout << "(0.1, -0.2) is " << place << '\n';
  return place == "inside" ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
