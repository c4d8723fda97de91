#include "devices/matrix_devices.hpp"

#include "backend/cpu/matrix_ops.hpp"
#include "backend/cuda/matrix/matrix_ops.hpp"
#include "backend/reference/matrix_ops.hpp"
#include "core/fail.hpp"
#include "matrix/views.hpp"

namespace sprintnn {
namespace {

template <class T>
double entries_of_one(const MatrixView<T>& view) {
  return static_cast<double>(view.rows) * static_cast<double>(view.columns);
}

/// Outside data centres, a GPU computes in float64 no faster than a CPU does.
bool gpu_suits(const MatrixJob& job, int ordinal) {
  const cuda::Gpu& gpu = cuda::Gpu::get(ordinal);
  const int capability = gpu.properties().target.capability;
  return (!job.float64 || capability == 80 || capability == 90 || capability == 100) &&
         job.least_bytes < 0.9 * static_cast<double>(gpu.free_bytes());
}

}  // namespace

template <class T>
MatrixJob product_job(const MatrixView<T>& left, const MatrixView<T>& right) {
  const auto batch = static_cast<double>(product_batch(left, right));
  const double area = static_cast<double>(left.rows) * static_cast<double>(right.columns);
  const double left_bytes = sizeof(T) * entries_of_one(left);
  const double right_bytes = sizeof(T) * entries_of_one(right);
  return {.float64 = sizeof(T) == sizeof(double),
          .multiply_adds = batch * area * static_cast<double>(left.columns),
          .bytes = left_bytes * left.batch + right_bytes * right.batch + sizeof(T) * area * batch,
          .least_bytes = left_bytes + right_bytes + sizeof(T) * area};
}

/// An inverse costs about as much as the matrix's product with itself, and a residual as one in float64.
template <class T>
MatrixJob inverse_job(const MatrixView<T>& matrices, bool residual) {
  MatrixJob job = product_job(matrices, matrices);
  const double widening = residual ? 8.0 / sizeof(T) : 0;
  job.multiply_adds *= 1 + widening;
  job.bytes *= 2.0 / 3 + widening;
  job.least_bytes *= std::max(1.0, widening);
  return job;
}

bool gpu_pays(const MatrixJob& job, int threads) {
  // Round figures from docs/performance.md, for float32.
  constexpr double kThreadMultiplyAdds = 3e10;
  constexpr double kGpuMultiplyAdds = 2e13;
  constexpr double kGpuStartSeconds = 0.3;
  constexpr double kBytesPerSecond = 2e10;
  const double work = job.multiply_adds * (job.float64 ? 2 : 1);
  return kGpuStartSeconds + work / kGpuMultiplyAdds + job.bytes / kBytesPerSecond <
         work / (kThreadMultiplyAdds * threads);
}

ChosenDevice choose_matrix_device(const Execution& execution, const MatrixJob& job) {
  if (execution.precision == Precision::bf16)
    fail<OptionError>("matrices are computed in their own type, float32 or float64, and never in bf16");
  // For a job of no size `auto` takes the CPU, and for an endless one any GPU that starts.
  ChosenDevice plain = choose_device(execution, {});
  if (execution.device != "auto" || !gpu_pays(job, plain.threads)) return plain;
  const ChosenDevice best = choose_device(execution, kLongTraining);
  return best.kind == ChosenDevice::Kind::cuda && gpu_suits(job, best.ordinal) ? best : plain;
}

template <class T>
void multiply_on(const ChosenDevice& device, const MatrixView<T>& left, const MatrixView<T>& right,
                 T* product) {
  switch (device.kind) {
    case ChosenDevice::Kind::reference:
      return reference::multiply_matrices(left, right, product);
    case ChosenDevice::Kind::cpu:
      return cpu::multiply_matrices(left, right, product, device.threads);
    case ChosenDevice::Kind::cuda:
      return cuda::matrix::multiply_matrices(left, right, product, {device.ordinal, device.threads});
  }
}

template <class T>
void invert_on(const ChosenDevice& device, const MatrixView<T>& matrices, T* inverses,
               Conditioning* conditioning) {
  switch (device.kind) {
    case ChosenDevice::Kind::reference:
      return reference::invert_matrices(matrices, inverses, conditioning);
    case ChosenDevice::Kind::cpu:
      return cpu::invert_matrices(matrices, inverses, conditioning, device.threads);
    case ChosenDevice::Kind::cuda:
      return cuda::matrix::invert_matrices(matrices, inverses, conditioning,
                                           {device.ordinal, device.threads});
  }
}

template MatrixJob product_job(const MatrixView<float>&, const MatrixView<float>&);
template MatrixJob product_job(const MatrixView<double>&, const MatrixView<double>&);
template MatrixJob inverse_job(const MatrixView<float>&, bool);
template MatrixJob inverse_job(const MatrixView<double>&, bool);
template void multiply_on(const ChosenDevice&, const MatrixView<float>&, const MatrixView<float>&, float*);
template void multiply_on(const ChosenDevice&, const MatrixView<double>&, const MatrixView<double>&, double*);
template void invert_on(const ChosenDevice&, const MatrixView<float>&, float*, Conditioning*);
template void invert_on(const ChosenDevice&, const MatrixView<double>&, double*, Conditioning*);

}  // namespace sprintnn
