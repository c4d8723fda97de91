// cuBLAS and cuSOLVER, each opened at its first use. They are column-major, and see each row-major matrix as
// its transpose.
#pragma once

#include <memory>
#include <string>

#include "backend/cuda/kernels/matrix/arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace sprintnn::cuda::matrix {

/// The part of their binary interfaces that we use. A test compares it with the toolkit's headers.
namespace vendor_api {

enum class Operation { as_it_is = 0, transposed = 1 };

using Create = int(Handle*);
using Destroy = int(Handle);
using SetStream = int(Handle, Handle);
using Version = int(Handle, int*);
template <class T>
using Copy = int(Handle, int, const T*, int, T*, int);
template <class T>
using Gemm = int(Handle, Operation, Operation, int, int, int, const T*, const T*, int, const T*, int,
                 const T*, T*, int);
template <class T>
using GemmBatched = int(Handle, Operation, Operation, int, int, int, const T*, const T*, int, long long,
                        const T*, int, long long, const T*, T*, int, long long, int);
template <class T>
using MatinvBatched = int(Handle, int, const T* const*, int, T* const*, int, int*, int);
template <class T>
using GetrfBatched = int(Handle, int, T* const*, int, int*, int*, int);
template <class T>
using GetriBatched = int(Handle, int, const T* const*, int, const int*, T* const*, int, int*, int);
template <class T>
using GetrfRoom = int(Handle, int, int, T*, int, int*);
template <class T>
using Getrf = int(Handle, int, int, T*, int, T*, int*, int*);
template <class T>
using Getrs = int(Handle, Operation, int, int, const T*, int, const int*, T*, int, int*);

}  // namespace vendor_api

/// Opens it, and remembers a failure.
bool has_cublas();

/// A product as both our kernel and cuBLAS take it.
template <class T>
struct DeviceProduct {
  ProductArguments<T> arguments;
  bool left_by_columns;
  bool right_by_columns;
  Index batch;
};

/// The memory of a vendor's inverse. `matrices` is overwritten.
template <class T>
struct VendorInversion {
  int size;
  int count;
  T* matrices = nullptr;
  T* inverses = nullptr;
  int* pivots = nullptr;
  int* statuses = nullptr;
  T* scratch = nullptr;    ///< For one matrix.
  T** pointers = nullptr;  ///< For a batch: to each matrix, and then to each inverse.
};

/// Every call throws `DeviceError` if its library is absent or fails.
class Vendor {
 public:
  explicit Vendor(const Gpu& gpu);

  /// Such as "cuBLAS 13.1.0".
  [[nodiscard]] std::string description() const;

  /// Every extent fits an int.
  template <class T>
  void multiply(const DeviceProduct<T>& product) const;

  template <class T>
  [[nodiscard]] Index scratch_for(int size);

  /// Sets up what does not depend on the matrices: an identity to solve for, or the batch's pointers.
  template <class T>
  void prepare(const VendorInversion<T>& inversion) const;

  template <class T>
  void invert(const VendorInversion<T>& inversion);

 private:
  using LibraryHandle = std::unique_ptr<void, vendor_api::Destroy*>;

  Handle solver();

  const Gpu& gpu_;
  LibraryHandle blas_{nullptr, nullptr};
  LibraryHandle solver_{nullptr, nullptr};
};

}  // namespace sprintnn::cuda::matrix
