// Lets clang-tidy read the device headers without a CUDA toolkit, by declaring what NVRTC has built in.
#pragma once

#include <__clang_cuda_builtin_vars.h>

#define __forceinline__ inline
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ __attribute__((shared))

#pragma clang force_cuda_host_device begin

struct uint4 {
  unsigned x, y, z, w;
};
struct float2 {
  float x, y;
};
struct float4 {
  float x, y, z, w;
};

template <class T>
T __ldg(const T* address);
template <class T>
T __ldcg(const T* address);
void* memcpy(void* to, const void* from, unsigned long bytes);
unsigned __fns(unsigned mask, unsigned base, int offset);
template <class T>
T __shfl_sync(unsigned lanes, T value, int source, int width = 32);
template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int distance);
template <class T>
T min(T a, T b);
template <class T>
T max(T a, T b);
template <class T>
T atomicAdd(T* address, T value);
template <class T>
T atomicMax(T* address, T value);
template <class T>
void __stcs(T* address, T value);
[[gnu::const]] bool __isGlobal(const void* pointer);
unsigned __ballot_sync(unsigned lanes, bool vote);
int __popc(unsigned bits);
void __syncwarp();
void __trap();
long long clock64();
unsigned long __cvta_generic_to_shared(const void* pointer);
unsigned __byte_perm(unsigned a, unsigned b, unsigned selector);
unsigned __float_as_uint(float x);
float __uint_as_float(unsigned x);
long long __double_as_longlong(double x);
double __longlong_as_double(long long x);
double fabs(double x);
double rint(double x);
double rsqrt(double x);
bool isfinite(double x);
template <class T>
T sqrt(T x);
void __threadfence();
bool __all_sync(unsigned lanes, bool predicate);
unsigned __reduce_max_sync(unsigned lanes, unsigned value);
float fmaxf(float a, float b);
float fmaf(float a, float b, float c);
float fminf(float a, float b);
float copysignf(float magnitude, float sign);
int __float2int_rn(float x);
bool isnan(float x);
using Function = float(float);
Function __saturatef, floorf, fabsf, sqrtf, rsqrtf, expf, logf, log1pf, tanhf, sinf, sinpif, cospif, __expf,
    __logf;

#include "backend/cuda/kernels/columns.cuh"
#include "backend/cuda/kernels/conv/conv.cuh"
#include "backend/cuda/kernels/embedding/embedding.cuh"
#include "backend/cuda/kernels/ensemble/ensemble.cuh"
#include "backend/cuda/kernels/ensemble/lists.cuh"
#include "backend/cuda/kernels/grid/grid.cuh"
#include "backend/cuda/kernels/lattice.cuh"
#include "backend/cuda/kernels/library/library.cuh"
#include "backend/cuda/kernels/matrix/gram.cuh"
#include "backend/cuda/kernels/matrix/inverse_steps.cuh"
#include "backend/cuda/kernels/matrix/panel.cuh"
#include "backend/cuda/kernels/matrix/product.cuh"
#include "backend/cuda/kernels/matrix/small_inverse.cuh"
#include "backend/cuda/kernels/records.cuh"
#include "backend/cuda/kernels/resident/resident.cuh"
#include "backend/cuda/kernels/streaming/streaming.cuh"
#include "backend/cuda/kernels/sum_parts.cuh"
#include "backend/cuda/kernels/tangent/finish.cuh"
#include "backend/cuda/kernels/tangent/tangent.cuh"
#include "backend/cuda/kernels/tiled/tiled.cuh"

#pragma clang force_cuda_host_device end
