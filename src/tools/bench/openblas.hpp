// OpenBLAS is opened at first use: it starts threads as it loads, which nothing else should pay for.
#pragma once

#include <string>

namespace sprintnn::bench::openblas {

/// Its version, and the core whose kernels it chose. Like all of these, throws `DeviceError` if it is absent.
std::string description();

/// Empty unless it chose kernels for an older processor than this one, which would flatter its rivals.
std::string warning();

void use_threads(int threads);

/// Square, row-major matrices of float or double.
template <class T>
void multiply(int size, const T* left, const T* right, T* product);

/// In place, by LAPACK's getrf and getri. Throws `DataError` at a zero pivot.
template <class T>
void invert(int size, T* matrix);

}  // namespace sprintnn::bench::openblas
