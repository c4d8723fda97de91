// The operations on feature maps. Each is written once, for a `Crew` and its `Operands`, and runs either as
// a task of the tiled path or as a stage of a fused chain. lines.cuh describes the layout.
#pragma once

#include "backend/cuda/kernels/conv/chain.cuh"
#include "backend/cuda/kernels/conv/convolution.cuh"
#include "backend/cuda/kernels/conv/elementwise.cuh"
#include "backend/cuda/kernels/conv/pooling.cuh"
#include "backend/cuda/kernels/conv/staged_convolution.cuh"
#include "backend/cuda/kernels/conv/staged_gradient.cuh"
#include "backend/cuda/kernels/conv/tasks.cuh"
