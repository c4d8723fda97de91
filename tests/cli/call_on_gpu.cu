// Calls exported models from a kernel, a row in each thread, and compares the results with the library's.
// models.inc includes each NAME.cu and lists them in MODELS. NAME.rows, NAME.outputs and NAME.jacobians hold floats.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "models.inc"

#define DEFINE_KERNEL(name)                                                                         \
  __global__ void name##_kernel(const float* rows, float* outputs, float* again, float* jacobians) { \
    const int row = threadIdx.x;                                                                    \
    name##_predict(rows + row * name##_FEATURES, outputs + row * name##_OUTPUTS);                   \
    name##_jacobian(rows + row * name##_FEATURES, again + row * name##_OUTPUTS,                     \
                    jacobians + row * name##_OUTPUTS * name##_FEATURES);                            \
  }
MODELS(DEFINE_KERNEL)

void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::printf("CUDA: %s\n", cudaGetErrorString(status));
  std::exit(EXIT_FAILURE);
}

std::vector<float> read_floats(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<float> values;
  for (float value = 0; file.read(reinterpret_cast<char*>(&value), sizeof value);) values.push_back(value);
  return values;
}

float* on_gpu(const std::vector<float>& values) {
  float* memory = nullptr;
  require(cudaMalloc(&memory, values.size() * sizeof(float)));
  require(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
  return memory;
}

/// The largest difference as a share of the largest expected value, or NaN.
double error_of(const float* memory, const std::vector<float>& expected) {
  std::vector<float> found(expected.size());
  require(cudaMemcpy(found.data(), memory, found.size() * sizeof(float), cudaMemcpyDeviceToHost));
  double error = 0;
  double scale = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!std::isfinite(found[i])) return NAN;
    error = std::max<double>(error, std::abs(found[i] - expected[i]));
    scale = std::max<double>(scale, std::abs(expected[i]));
  }
  return error / scale;
}

bool check(const std::string& name, int features, void (*kernel)(const float*, float*, float*, float*)) {
  const std::vector<float> rows = read_floats(name + ".rows");
  const std::vector<float> outputs = read_floats(name + ".outputs");
  const std::vector<float> jacobians = read_floats(name + ".jacobians");
  const auto blank = [](const std::vector<float>& like) { return on_gpu(std::vector<float>(like.size(), NAN)); };
  float* const found[] = {blank(outputs), blank(outputs), blank(jacobians)};
  kernel<<<1, rows.size() / features>>>(on_gpu(rows), found[0], found[1], found[2]);
  require(cudaGetLastError());
  const double errors[] = {error_of(found[0], outputs), error_of(found[1], outputs), error_of(found[2], jacobians)};
  const bool agrees = errors[0] < 1e-5 && errors[1] < 1e-5 && errors[2] < 1e-5;
  std::printf("%s %s: outputs %.1e and %.1e, Jacobian %.1e\n", name.c_str(), agrees ? "agrees" : "DIFFERS", errors[0],
              errors[1], errors[2]);
  return agrees;
}

int main() {
  bool all_agree = true;
#define CHECK(name) all_agree &= check(#name, name##_FEATURES, name##_kernel);
  MODELS(CHECK)
  return all_agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
