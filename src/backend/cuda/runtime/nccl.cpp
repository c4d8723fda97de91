#include "backend/cuda/runtime/nccl.hpp"

#include <algorithm>
#include <exception>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"

namespace sprintnn::cuda::nccl {

const Library& library() {
  static const Library opened = [] {
    const SharedLibrary file({"libnccl.so.2"}, "install NCCL, or name its folder in SPRINTNN_CUDA_LIBS");
    return Library{.error_string = file["ncclGetErrorString"],
                   .unique_id = file["ncclGetUniqueId"],
                   .join = file["ncclCommInitRank"],
                   .all_reduce = file["ncclAllReduce"],
                   .send = file["ncclSend"],
                   .receive = file["ncclRecv"],
                   .start_group = file["ncclGroupStart"],
                   .end_group = file["ncclGroupEnd"],
                   .async_error = file["ncclCommGetAsyncError"],
                   .destroy = file["ncclCommDestroy"],
                   .abort = file["ncclCommAbort"]};
  }();
  return opened;
}

Communicator::Communicator(const Library& nccl, Ranks& ranks) : nccl_(nccl) {
  UniqueId id{};
  if (ranks.rank == 0) require(nccl.unique_id(&id), "start");
  std::ranges::copy(ranks.gather({id.bytes.data(), id.bytes.size()}).front(), id.bytes.begin());
  Handle joined = nullptr;
  require(nccl.join(&joined, ranks.size, id, ranks.rank), "connect the GPUs");
  communicator_ = joined;
}

Communicator::~Communicator() {
  // An orderly end waits for the other ranks, which know nothing of this one's error.
  if (communicator_ != nullptr) (std::uncaught_exceptions() > 0 ? nccl_.abort : nccl_.destroy)(communicator_);
}

void Communicator::all_reduce(std::span<const float> own, float* total, Handle stream) {
  require(nccl_.all_reduce(own.data(), total, own.size(), DataType::float32, Reduction::sum, communicator_,
                           stream),
          "sum the gradients");
}

void Communicator::exchange(std::span<const Parcel> parcels, Handle stream) {
  constexpr const char* kAction = "exchange a table's rows";
  // Outside a group, a send would wait for its receiver, which is itself sending.
  require(nccl_.start_group(), kAction);
  for (int other = 0; const auto& [out, in] : parcels) {
    if (!out.empty())
      require(nccl_.send(out.data(), out.size(), DataType::int8, other, communicator_, stream), kAction);
    if (!in.empty())
      require(nccl_.receive(in.data(), in.size(), DataType::int8, other, communicator_, stream), kAction);
    ++other;
  }
  require(nccl_.end_group(), kAction);
}

void Communicator::await(const std::function<bool()>& is_done, double seconds) {
  constexpr const char* kAction = "finish a step";
  for (const Stopwatch stopwatch; !is_done(); std::this_thread::yield()) {
    Result state = Result::success;
    require(nccl_.async_error(communicator_, &state), kAction);
    require(state, kAction);
    if (stopwatch.seconds() > seconds)
      give_up(kAction, fmt::format("another rank has not answered for {:g} s", seconds));
  }
}

void Communicator::require(Result result, const char* action) {
  if (result != Result::success) give_up(action, nccl_.error_string(result));
}

void Communicator::give_up(const char* action, std::string_view reason) {
  if (communicator_ != nullptr) nccl_.abort(std::exchange(communicator_, nullptr));
  fail<DeviceError>(
      "NCCL could not {}: {}; NCCL_DEBUG=WARN says more, and SPRINTNN_NO_NCCL=1 uses MPI instead", action,
      reason);
}

}  // namespace sprintnn::cuda::nccl
