#include <climits>

#include "backend/cuda/matrix/session.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cuda::matrix {
namespace {

/// cuBLAS is ahead where it can use tensor cores, which is in float64, or must split a few long sums among
/// many blocks. Smaller products are all transfer, and would never repay its loading. The shapes alone
/// decide, so that a result does not depend on what ran before.
template <class T>
bool cublas_pays(const MatrixView<T>& left, const MatrixView<T>& right) {
  constexpr Index kLarge = Index{2048} * 2048 * 2048;
  constexpr Index kFewSums = Index{64} * 64;
  constexpr Index kLongSum = 1 << 16;
  const Index sums = left.rows * right.columns;
  const bool on_tensor_cores = sizeof(T) == sizeof(double) && sums >= ceil_div(kLarge, left.columns);
  const bool split = sums * product_batch(left, right) <= kFewSums && left.columns >= kLongSum;
  return (on_tensor_cores || split) && std::max({left.rows, left.columns, right.columns}) <= INT_MAX &&
         has_cublas();
}

}  // namespace

/// One factor's passage to the GPU. One that serves the whole batch is sent once.
template <class T>
class SentFactor {
 public:
  explicit SentFactor(const MatrixView<T>& view)
      : view_(view), shared_(view.batch == 1 || view.batch_stride == 0) {}

  [[nodiscard]] bool by_columns() const { return goes_by_columns(view_); }
  [[nodiscard]] Index batch_stride() const { return shared_ ? 0 : view_.rows * view_.columns; }
  [[nodiscard]] Index pitch() const { return by_columns() ? view_.rows : view_.columns; }

  [[nodiscard]] Reading reading(bool is_left) const {
    if (by_columns() != is_left) return Reading::along_depth;
    return pitch() % kPackLength<T> == 0 ? Reading::in_packs : Reading::across;
  }

  void take_room(Carver& carver, Index count) {
    device_ = carver.take<T>((shared_ ? 1 : count) * view_.rows * view_.columns);
  }

  [[nodiscard]] DeviceFactor<T> send(const Session& session, Index first, Index count) const {
    if (first == 0 || !shared_) session.upload(matrices_from(view_, first, shared_ ? 1 : count), device_);
    return {device_, pitch(), batch_stride()};
  }

 private:
  MatrixView<T> view_;
  bool shared_;
  T* device_ = nullptr;
};

template <class T>
void multiply_matrices(const MatrixView<T>& left, const MatrixView<T>& right, T* product, const Call& call) {
  Session session(call);
  SentFactor<T> sent_left(left);
  SentFactor<T> sent_right(right);
  const Index batch = product_batch(left, right);
  const Index area = left.rows * right.columns;
  const Index most = part_length(
      batch, kUsualBytes / Index{sizeof(T)} / (area + sent_left.batch_stride() + sent_right.batch_stride()));
  T* result = nullptr;
  session.lay_out([&](Carver& carver) {
    sent_left.take_room(carver, most);
    sent_right.take_room(carver, most);
    result = carver.take<T>(most * area);
  });

  const bool by_cublas = call.multiplier == Multiplier::cublas ||
                         (call.multiplier == Multiplier::fastest && cublas_pays(left, right));
  const ProductKernel<T> kernel{.tiling = call.tiling.value_or(choose_tiling<T>(
                                    left.rows, right.columns, most, session.gpu().properties())),
                                .left = sent_left.reading(true),
                                .right = sent_right.reading(false),
                                .whole_packs = right.columns % kPackLength<T> == 0};
  const Vendor* const vendor = by_cublas ? &session.vendor() : nullptr;
  Handle function = by_cublas ? nullptr : session.kernel(kernel.source());

  for (Index first = 0; first < batch; first += most) {
    const Index count = std::min(most, batch - first);
    const ProductArguments<T> arguments{sent_left.send(session, first, count),
                                        sent_right.send(session, first, count),
                                        result,
                                        left.rows,
                                        right.columns,
                                        left.columns};
    const auto launch = [&] {
      if (by_cublas) {
        vendor->multiply<T>({arguments, sent_left.by_columns(), sent_right.by_columns(), count});
      } else {
        session.gpu().launch(function, kernel.grid(left.rows, right.columns, count), arguments);
      }
    };
    if (call.phases != nullptr) {
      // After an upload the host's caches are cold, and cuBLAS takes as long to choose a kernel as to run it.
      // A rehearsal keeps that out of the time.
      launch();
      session.spoil(result, count * area * Index{sizeof(T)});
    }
    session.compute(launch);
    session.download(result, product + first * area, count * area);
  }
}

template void multiply_matrices(const MatrixView<float>&, const MatrixView<float>&, float*, const Call&);
template void multiply_matrices(const MatrixView<double>&, const MatrixView<double>&, double*, const Call&);

}  // namespace sprintnn::cuda::matrix
