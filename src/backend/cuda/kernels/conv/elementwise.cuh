// The operations on maps that take each value on its own, with a thread for each line.
#pragma once

#include "backend/cuda/kernels/conv/layout.cuh"

namespace sprintnn::cuda::conv {

/// The line of `values`, with zeros for the pictures that only pad the batch, where they could be NaN.
template <class Crew>
__forceinline__ Line without_padding(const Crew& crew, unsigned pack, const typename Crew::Pictures& values) {
  const auto end = static_cast<unsigned>(crew.job.rows(crew.step));
  return Crew::Pictures::from([&](int i) { return crew.batch_row(pack, i) < end ? values[i] : 0; }).line();
}

/// The maps of one pack have `Lines` lines.
template <class Function, unsigned Lines>
struct CombineMaps {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Pictures = typename Crew::Pictures;
    crew.for_each_item(crew.packs * Lines, [&](unsigned item) {
      const Pictures left = Pictures::of(operands.first[item]);
      const Pictures right = Pictures::of(operands.second[item]);
      operands.result[item] = without_padding(
          crew, item / Lines, Pictures::from([&](int i) { return Function::at(left[i], right[i]); }));
    });
  }
};

/// `Maps` is a `Spot`, and the operands' `gate` is the share that dropout removes.
template <class Activation, class Maps, int Stream, bool Drops, bool KeepsSlope>
struct ActivateMaps {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Pictures = typename Crew::Pictures;
    const DropoutMask mask(Drops ? crew.job.values[crew.step].dropout_key : 0, Stream, Maps::kLines,
                           operands.gate);
    crew.for_each_item(crew.packs * Maps::kLines, [&](unsigned item) {
      const Maps spot = Maps::at(item);
      Pictures values = Pictures::of(operands.first[item]);
      const Pictures slopes = Pictures::from([&](int i) {
        const auto result = Activation::at(values[i]);
        const float kept = Drops ? mask.factor(crew.batch_row(spot.pack, i), spot.column()) : 1;
        values[i] = kept * result.value;
        return kept * result.slope;
      });
      operands.result[item] = without_padding(crew, spot.pack, values);
      if constexpr (KeepsSlope) operands.slope[item] = without_padding(crew, spot.pack, slopes);
    });
  }
};

}  // namespace sprintnn::cuda::conv
