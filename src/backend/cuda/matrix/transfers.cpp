#include "backend/cuda/matrix/transfers.hpp"

#include <cstring>

#include "matrix/threads.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cuda::matrix {
namespace {

constexpr Index kHalfBytes = 4 << 20;

/// Calls `copy(offset, bytes)` for the pieces of a half, on threads.
void copy_in_pieces(Index bytes, int threads, const std::function<void(Index, Index)>& copy) {
  constexpr Index kPieceBytes = 128 << 10;
  // A few nearly fill the bus, and a team on every core stalls whenever one core is busy with other work.
  constexpr int kMostCopiers = 4;
  const Index pieces = ceil_div(bytes, kPieceBytes);
  share_out(pieces, std::min(threads, kMostCopiers), [&](int /*thread*/, Index piece) {
    copy(piece * kPieceBytes, std::min(kPieceBytes, bytes - piece * kPieceBytes));
  });
}

template <class T>
bool has_no_gaps(const MatrixView<T>& view) {
  return (view.columns == 1 || view.column_stride == 1) &&
         (view.rows == 1 || view.row_stride == view.columns) &&
         (view.batch == 1 || view.batch_stride == view.rows * view.columns);
}

/// Copies `count` entries, from the `first` in row-major order.
template <class T>
void pack_entries(const MatrixView<T>& view, Index first, Index count, T* to) {
  if (has_no_gaps(view)) {
    std::copy_n(view.data + first, count, to);
    return;
  }
  for (Index line = first / view.columns, column = first % view.columns; count > 0; ++line, column = 0) {
    const T* const from = &entry(matrix_at(view, line / view.rows), line % view.rows, column);
    const Index length = std::min(count, view.columns - column);
    if (view.column_stride == 1) {
      std::copy_n(from, length, to);
    } else {
      for (Index i = 0; i < length; ++i) to[i] = from[i * view.column_stride];
    }
    to += length;
    count -= length;
  }
}

}  // namespace

Transfers::Transfers(const Gpu& gpu) : gpu_(gpu), pinned_(gpu.allocate_pinned(2 * kHalfBytes)) {}

char* Transfers::next_half() {
  upper_ = !upper_;
  return static_cast<char*>(pinned_.get()) + (upper_ ? kHalfBytes : 0);
}

template <class T>
void Transfers::upload(const MatrixView<T>& view, T* device, int threads) {
  constexpr Index kBytes = sizeof(T);
  const MatrixView<T> lines = goes_by_columns(view) ? transposed(view) : view;
  upload_packed(
      [&](char* to, Index offset, Index bytes) {
        pack_entries(lines, offset / kBytes, bytes / kBytes, reinterpret_cast<T*>(to));
      },
      device, view.batch * view.rows * view.columns * kBytes, threads);
}

void Transfers::upload_packed(const Packer& pack, void* device, Index bytes, int threads) {
  for (Index done = 0; done < bytes; done += kHalfBytes) {
    char* const half = next_half();
    const Index count = std::min(kHalfBytes, bytes - done);
    copy_in_pieces(count, threads,
                   [&](Index offset, Index size) { pack(half + offset, done + offset, size); });
    // The other half is then free for the next turn.
    gpu_.synchronize();
    gpu_.upload(static_cast<char*>(device) + done, half, count);
  }
}

void Transfers::download(const void* device, void* host, Index bytes, int threads) {
  const auto request = [&](Index done) {
    char* const half = next_half();
    gpu_.download(half, static_cast<const char*>(device) + done, std::min(kHalfBytes, bytes - done));
    return half;
  };
  const char* coming = request(0);
  for (Index done = 0; done < bytes; done += kHalfBytes) {
    gpu_.synchronize();
    const char* const half = coming;
    if (done + kHalfBytes < bytes) coming = request(done + kHalfBytes);
    copy_in_pieces(std::min(kHalfBytes, bytes - done), threads, [&](Index offset, Index size) {
      std::memcpy(static_cast<char*>(host) + done + offset, half + offset, size);
    });
  }
}

template void Transfers::upload(const MatrixView<float>&, float*, int);
template void Transfers::upload(const MatrixView<double>&, double*, int);

}  // namespace sprintnn::cuda::matrix
