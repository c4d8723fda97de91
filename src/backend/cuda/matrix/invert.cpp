#include "backend/cuda/matrix/blocked_inverse.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cuda::matrix {
namespace {

/// Takes the batch through `on_gpu` in parts. After the last part's matrices lie stale ones, which do no
/// harm.
template <class T>
void invert_in_parts(const Session& session, const MatrixView<T>& matrices, const Inversions<T>& on_gpu,
                     const std::function<void()>& launch, T* inverses, Conditioning* conditioning) {
  const Index area = matrices.rows * matrices.rows;
  std::vector<Norms<T>> norms(on_gpu.count);
  for (Index first = 0; first < matrices.batch; first += on_gpu.count) {
    const Index count = std::min(on_gpu.count, matrices.batch - first);
    session.upload(matrices_from(matrices, first, count), on_gpu.values);
    session.compute(launch);
    session.download(on_gpu.values, inverses + first * area, count * area);
    session.download(on_gpu.norms, norms.data(), count);
    for (Index i = 0; i < count; ++i) {
      conditioning[first + i] = {
          .plain = worse_of(0, static_cast<double>(norms[i].matrix) * norms[i].inverse),
          .balanced = norms[i].balanced};
    }
  }
}

}  // namespace

template <class T>
void invert_matrices(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning,
                     const Call& call) {
  Session session(call);
  const auto size = static_cast<int>(matrices.rows);
  const bool by_columns = goes_by_columns(matrices);
  Inversions<T> on_gpu{nullptr, nullptr, matrices.batch, by_columns ? 1 : size, by_columns ? size : 1};
  if (size > kLargestSmallInverse || call.panel) {
    const BlockedInverse<T> blocked(
        session, on_gpu, size,
        call.panel.value_or(choose_panel<T>(size, matrices.batch, session.gpu().properties())));
    const LaunchGraph& graph = blocked.graph();
    invert_in_parts(session, matrices, blocked.matrices(), [&] { graph.launch(); }, inverses, conditioning);
    return;
  }
  on_gpu.count = part_length(matrices.batch, kUsualBytes / Index(size * size * sizeof(T) + sizeof(Norms<T>)));
  session.lay_out([&](Carver& carver) {
    on_gpu.values = carver.take<T>(on_gpu.count * size * size);
    on_gpu.norms = carver.take<Norms<T>>(on_gpu.count);
  });
  Handle kernel = session.kernel(small_inverse_source<T>(size));
  const Grid grid{.blocks = ceil_div(on_gpu.count * next_power_of_two(size), kPlainThreads),
                  .threads = kPlainThreads};
  invert_in_parts(
      session, matrices, on_gpu, [&] { session.gpu().launch(kernel, grid, on_gpu); }, inverses, conditioning);
}

/// The vendors invert the transpose, whose inverse is the transpose of the one wanted.
template <class T>
void invert_by_vendor(const MatrixView<T>& matrices, T* inverses, const Call& call) {
  Session session(call);
  Vendor& vendor = session.vendor();
  VendorInversion<T> inversion{static_cast<int>(matrices.rows), static_cast<int>(matrices.batch)};
  const Index values = matrices.batch * matrices.rows * matrices.rows;
  const Index scratch = matrices.batch == 1 ? vendor.scratch_for<T>(inversion.size) : 0;
  session.lay_out([&](Carver& carver) {
    inversion.matrices = carver.take<T>(values);
    inversion.inverses = carver.take<T>(values);
    inversion.pivots = carver.take<int>(matrices.batch * matrices.rows);
    inversion.statuses = carver.take<int>(matrices.batch);
    inversion.scratch = carver.take<T>(scratch);
    inversion.pointers = carver.take<T*>(2 * matrices.batch);
  });
  vendor.prepare(inversion);
  session.upload(matrices, inversion.matrices);
  session.compute([&] { vendor.invert(inversion); });
  session.download(inversion.inverses, inverses, values);
}

template void invert_matrices(const MatrixView<float>&, float*, Conditioning*, const Call&);
template void invert_matrices(const MatrixView<double>&, double*, Conditioning*, const Call&);
template void invert_by_vendor(const MatrixView<float>&, float*, const Call&);
template void invert_by_vendor(const MatrixView<double>&, double*, const Call&);

}  // namespace sprintnn::cuda::matrix
