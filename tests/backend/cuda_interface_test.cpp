// Our declarations of NVIDIA's binary interfaces, against the toolkit's.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "backend/cuda/matrix/vendor.hpp"
#include "backend/cuda/paths/library/cublas.hpp"
#include "sprintnn/error.hpp"

TEST(CudaInterface, AnOlderDriverGetsOnlyTheLibrariesOfCuda12) {
  using sprintnn::cuda::toolkit_library;
  constexpr const char* kPresent = "libm.so.6";
  constexpr const char* kAbsent = "libsprintnn_absent.so";
  for (const int version : {0, 13000}) EXPECT_NO_THROW(toolkit_library(kPresent, kAbsent, "", version));
  for (const int version : {0, 12080, 13000})
    EXPECT_NO_THROW(toolkit_library(kAbsent, kPresent, "", version));
  EXPECT_THAT([&] { toolkit_library(kPresent, kAbsent, "", 12080); },
              testing::ThrowsMessage<sprintnn::DeviceError>(testing::HasSubstr("version 580")));
}

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#include <cublas_api.h>
#include <cuda.h>
#if __has_include(<cusolverDn.h>)
#include <cusolverDn.h>
#endif

namespace sprintnn::cuda {
namespace {

#define EXPECT_SAME(ours, theirs) EXPECT_EQ(static_cast<long>(ours), static_cast<long>(theirs))

TEST(CudaInterface, DriverMatchesTheToolkit) {
  EXPECT_SAME(Status::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_SAME(Status::no_device, CUDA_ERROR_NO_DEVICE);
  EXPECT_SAME(DeviceAttribute::multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_SAME(DeviceAttribute::major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_SAME(DeviceAttribute::minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_SAME(DeviceAttribute::shared_bytes_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_SAME(FunctionAttribute::max_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_SAME(LaunchAttribute::Id::ignored, CU_LAUNCH_ATTRIBUTE_IGNORE);
  EXPECT_SAME(LaunchAttribute::Id::cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  EXPECT_SAME(LaunchAttribute::Id::cluster_dimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  EXPECT_SAME(LaunchAttribute::Id::starts_early, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_SAME(LaunchAttribute::Id::priority, CU_LAUNCH_ATTRIBUTE_PRIORITY);
  EXPECT_SAME(kUseNodePriorities, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  EXPECT_SAME(DeviceAttribute::cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  EXPECT_SAME(Status::not_ready, CUDA_ERROR_NOT_READY);
  EXPECT_SAME(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_SAME(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_SAME(kReplaceCaptureTail, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  EXPECT_SAME(kNonBlockingStream, CU_STREAM_NON_BLOCKING);
  EXPECT_SAME(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_SAME(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_SAME(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_SAME(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_SAME(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
}

TEST(CudaInterface, CublasMatchesTheToolkit) {
  EXPECT_SAME(lt::DataType::float32, CUDA_R_32F);
  EXPECT_SAME(lt::DataType::bfloat16, CUDA_R_16BF);
  EXPECT_SAME(lt::ComputeType::float32, CUBLAS_COMPUTE_32F);
  EXPECT_SAME(lt::ComputeType::pedantic_float32, CUBLAS_COMPUTE_32F_PEDANTIC);
  EXPECT_SAME(lt::ProductAttribute::transpose_a, CUBLASLT_MATMUL_DESC_TRANSA);
  EXPECT_SAME(lt::ProductAttribute::transpose_b, CUBLASLT_MATMUL_DESC_TRANSB);
  EXPECT_SAME(lt::Preference::max_workspace_bytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  EXPECT_SAME(lt::Preference::reduction_schemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
  EXPECT_SAME(lt::ProductAttribute::epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
  EXPECT_SAME(lt::ProductAttribute::biases, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  EXPECT_SAME(lt::kReluEpilogue, CUBLASLT_EPILOGUE_RELU);
  EXPECT_SAME(lt::kBiasEpilogue, CUBLASLT_EPILOGUE_BIAS);
  EXPECT_SAME(lt::kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  EXPECT_SAME(sizeof(lt::Heuristic), sizeof(cublasLtMatmulHeuristicResult_t));
}

/// A type as a call passes it: an enumeration as an int, and a pointer to a library's own structure as a
/// handle.
template <class T>
struct Passed {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
struct Passed<T*> {
  using Type = std::conditional_t<std::is_class_v<T>, void, typename Passed<T>::Type>*;
};
template <class Result, class... Parameters>
struct Passed<Result(Parameters...)> {
  using Type = typename Passed<Result>::Type(typename Passed<Parameters>::Type...);
};

#define EXPECT_DECLARED(ours, theirs) \
  EXPECT_TRUE((std::is_same_v<Passed<matrix::vendor_api::ours>::Type, Passed<decltype(theirs)>::Type>))
// NOLINTBEGIN(bugprone-macro-parentheses): `ours` names a template.
#define EXPECT_IN_BOTH_TYPES(ours, prefix, name) \
  EXPECT_DECLARED(ours<float>, prefix##S##name); \
  EXPECT_DECLARED(ours<double>, prefix##D##name)
// NOLINTEND(bugprone-macro-parentheses)

TEST(CudaInterface, MatrixRoutinesMatchTheToolkit) {
  EXPECT_SAME(matrix::vendor_api::Operation::as_it_is, CUBLAS_OP_N);
  EXPECT_SAME(matrix::vendor_api::Operation::transposed, CUBLAS_OP_T);
  EXPECT_DECLARED(Create, cublasCreate_v2);
  EXPECT_DECLARED(Destroy, cublasDestroy_v2);
  EXPECT_DECLARED(SetStream, cublasSetStream_v2);
  EXPECT_DECLARED(Version, cublasGetVersion_v2);
  EXPECT_IN_BOTH_TYPES(Copy, cublas, copy_v2);
  EXPECT_IN_BOTH_TYPES(Gemm, cublas, gemm_v2);
  EXPECT_IN_BOTH_TYPES(GemmBatched, cublas, gemmStridedBatched);
  EXPECT_IN_BOTH_TYPES(MatinvBatched, cublas, matinvBatched);
  EXPECT_IN_BOTH_TYPES(GetrfBatched, cublas, getrfBatched);
  EXPECT_IN_BOTH_TYPES(GetriBatched, cublas, getriBatched);
#if __has_include(<cusolverDn.h>)
  EXPECT_DECLARED(Create, cusolverDnCreate);
  EXPECT_DECLARED(Destroy, cusolverDnDestroy);
  EXPECT_DECLARED(SetStream, cusolverDnSetStream);
  EXPECT_IN_BOTH_TYPES(GetrfRoom, cusolverDn, getrf_bufferSize);
  EXPECT_IN_BOTH_TYPES(Getrf, cusolverDn, getrf);
  EXPECT_IN_BOTH_TYPES(Getrs, cusolverDn, getrs);
#endif
}

}  // namespace
}  // namespace sprintnn::cuda

#else

TEST(CudaInterface, MatchesTheToolkit) { GTEST_SKIP() << "no CUDA toolkit"; }

#endif
