// cuBLASLt is column-major, and sees each of our matrices as its transpose. So it is asked for
// resultᵀ = rightᵀ × leftᵀ: its A is our right factor, and its B our left.
#include "backend/cuda/paths/library/cublas.hpp"

#include <map>
#include <mutex>

#include "core/fail.hpp"

namespace sprintnn::cuda {
namespace {

constexpr std::uint64_t kWorkspaceBytes = 32U << 20U;

struct Api {
  SharedLibrary library =
      toolkit_library("libcublasLt.so.13", "libcublasLt.so.12",
                      "install cuBLAS from CUDA 12 or later, or name its folder in SPRINTNN_CUDA_LIBS");

  const char* (*status_string)(int) = library["cublasLtGetStatusString"];
  int (*create)(Handle*) = library["cublasLtCreate"];
  int (*create_product)(Handle*, lt::ComputeType, lt::DataType) = library["cublasLtMatmulDescCreate"];
  int (*destroy_product)(Handle) = library["cublasLtMatmulDescDestroy"];
  int (*set_product)(Handle, lt::ProductAttribute, const void*,
                     std::size_t) = library["cublasLtMatmulDescSetAttribute"];
  int (*create_layout)(Handle*, lt::DataType, std::uint64_t, std::uint64_t,
                       std::int64_t) = library["cublasLtMatrixLayoutCreate"];
  int (*destroy_layout)(Handle) = library["cublasLtMatrixLayoutDestroy"];
  int (*create_preference)(Handle*) = library["cublasLtMatmulPreferenceCreate"];
  int (*destroy_preference)(Handle) = library["cublasLtMatmulPreferenceDestroy"];
  int (*set_preference)(Handle, lt::Preference, const void*,
                        std::size_t) = library["cublasLtMatmulPreferenceSetAttribute"];
  int (*choose)(Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, lt::Heuristic*,
                int*) = library["cublasLtMatmulAlgoGetHeuristic"];
  int (*multiply)(Handle, Handle, const void*, const void*, Handle, const void*, Handle, const void*,
                  const void*, Handle, void*, Handle, const void*, void*, std::size_t,
                  Handle) = library["cublasLtMatmul"];
};

const Api& api() {
  static const Api opened;
  return opened;
}

void require_cublas(int status) {
  if (status != 0)
    fail<DeviceError>("cuBLASLt failed: {}; --device cpu runs without it", api().status_string(status));
}

template <class... Parameters, class... Arguments>
LtHandle create(int (*make)(Handle*, Parameters...), int (*destroy)(Handle), Arguments... arguments) {
  Handle handle = nullptr;
  require_cublas(make(&handle, arguments...));
  return {handle, destroy};
}

LtHandle layout_of(const Factor& factor) {
  const lt::DataType type =
      factor.precision == Precision::bf16 ? lt::DataType::bfloat16 : lt::DataType::float32;
  return create(api().create_layout, api().destroy_layout, type, factor.columns, factor.rows, factor.pitch);
}

/// NVIDIA_TF32_OVERRIDE=1 turns the ordinary type into TF32, and the pedantic one keeps bf16 off the tensor
/// cores.
lt::ComputeType compute_type_for(const Factor& factor) {
  return factor.precision == Precision::bf16 ? lt::ComputeType::float32 : lt::ComputeType::pedantic_float32;
}

/// Threads may share it, as it has no settings. It is never destroyed: that waits for the whole GPU, which is
/// an error while another thread records a graph.
Handle library_handle_for(const Gpu& gpu) {
  static std::mutex mutex;
  static auto& handles = *new std::map<int, Handle>;
  const std::scoped_lock lock(mutex);
  if (!handles.contains(gpu.ordinal())) {
    const Gpu::Scope scope(gpu);
    Handle handle = nullptr;
    require_cublas(api().create(&handle));
    handles[gpu.ordinal()] = handle;
  }
  return handles[gpu.ordinal()];
}

}  // namespace

bool cublas_loads() {
  try {
    api();
    return true;
  } catch (const DeviceError&) {
    return false;
  }
}

Cublas::Cublas(const Gpu& gpu)
    : gpu_(gpu), handle_(library_handle_for(gpu)), workspace_(gpu, kWorkspaceBytes) {}

MatrixProduct::MatrixProduct(const Cublas& cublas, const Factor& left, const Factor& right,
                             const Factor& result, const Epilogue& epilogue)
    : cublas_(&cublas),
      left_(left.values),
      right_(right.values),
      result_(result.values),
      description_(
          create(api().create_product, api().destroy_product, compute_type_for(left), lt::DataType::float32)),
      left_layout_(layout_of(left)),
      right_layout_(layout_of(right)),
      result_layout_(layout_of(result)) {
  const auto set = [&](lt::ProductAttribute attribute, auto value) {
    require_cublas(
        api().set_product(description_.get(), attribute, static_cast<const void*>(&value), sizeof value));
  };
  set(lt::ProductAttribute::transpose_a, std::int32_t{right.transposed});
  set(lt::ProductAttribute::transpose_b, std::int32_t{left.transposed});
  if (epilogue.biases != nullptr) {
    set(lt::ProductAttribute::epilogue, lt::kBiasEpilogue | (epilogue.relu ? lt::kReluEpilogue : 0));
    set(lt::ProductAttribute::biases, epilogue.biases);
  }

  const LtHandle preference = create(api().create_preference, api().destroy_preference);
  require_cublas(api().set_preference(preference.get(), lt::Preference::max_workspace_bytes, &kWorkspaceBytes,
                                      sizeof kWorkspaceBytes));
  require_cublas(api().set_preference(preference.get(), lt::Preference::reduction_schemes,
                                      &lt::kReduceInComputeType, sizeof lt::kReduceInComputeType));
  const Gpu::Scope scope(cublas.gpu_);
  int found = 0;
  require_cublas(api().choose(cublas.handle_, description_.get(), right_layout_.get(), left_layout_.get(),
                              result_layout_.get(), result_layout_.get(), preference.get(), 1, &heuristic_,
                              &found));
  if (found == 0) fail<DeviceError>("cuBLASLt has no algorithm for a layer of this shape; use --device cpu");
}

void MatrixProduct::run() const {
  const float one = 1;
  const float zero = 0;
  const Gpu::Scope scope(cublas_->gpu_);
  require_cublas(api().multiply(cublas_->handle_, description_.get(), &one, right_, right_layout_.get(),
                                left_, left_layout_.get(), &zero, result_, result_layout_.get(), result_,
                                result_layout_.get(), &heuristic_.algorithm, cublas_->workspace_.as<void>(),
                                kWorkspaceBytes, cublas_->gpu_.stream()));
}

}  // namespace sprintnn::cuda
