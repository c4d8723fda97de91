#include "backend/cuda/matrix/gram_matrix.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "matrix/cholesky_steps.hpp"

namespace sprintnn::cuda {
namespace {

static_assert(gram::kBlock == kCholeskyBlock);
constexpr const char* kAddGram = "sprintnn::cuda::gram::add_gram";
constexpr const char* kFactorGram = "sprintnn::cuda::gram::factor_gram";
constexpr const char* kSolveGram = "sprintnn::cuda::gram::solve_gram";

}  // namespace

Source GramMatrix::source() {
  return {"#include \"backend/cuda/kernels/matrix/gram.cuh\"\n", {kAddGram, kFactorGram, kSolveGram}};
}

void GramMatrix::reset(Index size) {
  const Index pitch = round_up(size, gram::kBlock);
  if (pitch != matrices_.pitch) plan(pitch / gram::kBlock);
  for (Buffer* const square : {&sum_, &factor_}) square->reserve(pitch * pitch * sizeof(double));
  for (Buffer* const line : {&diagonal_, &vector_}) line->reserve(pitch * sizeof(double));
  matrices_ = {sum_.as<double>(), diagonal_.as<double>(), factor_.as<double>(), static_cast<int>(size),
               static_cast<int>(pitch)};
  is_zero_ = true;
}

void GramMatrix::plan(Index blocks) {
  const int multiprocessors = gpu_.properties().multiprocessors;
  // Two columns are at work at once.
  const std::vector<CholeskyStep> steps = cholesky_steps(blocks, ceil_div(2 * blocks, multiprocessors));
  workers_ = static_cast<int>(std::min<Index>(multiprocessors, 4 * blocks));
  const Plan plan = plan_cholesky(
      steps, {.workers = workers_, .costs = {.tile_product = 0.04, .task = 2, .hand_over = 0.6}});
  std::vector<gram::Task> tasks;
  std::vector<gram::Wait> waits;
  std::vector<int> starts{0};
  const auto narrow = [](Index value) { return static_cast<int>(value); };
  for (const std::vector<int>& list : plan.lists) {
    for (const int index : list) {
      const TileTask& task = plan.tasks[index];
      const auto [rows, column, terms] = steps[task.group];
      const int first_wait = narrow(std::ssize(waits));
      for (const auto [worker, count] : task.waits) {
        if (count > 0) waits.push_back({worker, static_cast<unsigned>(count)});
      }
      tasks.push_back({narrow(rows.first), narrow(rows.count), narrow(column), narrow(terms.first),
                       narrow(terms.end()), first_wait, narrow(std::ssize(waits)) - first_wait});
    }
    starts.push_back(narrow(std::ssize(tasks)));
  }
  tasks_.upload<gram::Task>(tasks);
  waits_.upload<gram::Wait>(waits);
  starts_.upload<int>(starts);
  progress_.reserve((1 + workers_) * sizeof(unsigned));
}

void GramMatrix::add(const double* lines, Index depth) {
  const Index blocks = matrices_.pitch / gram::kBlock;
  gpu_.launch(
      module_[kAddGram],
      {.blocks = blocks * (blocks + 1) / 2, .threads = gram::kThreads, .shared_bytes = gram::kRingBytes},
      matrices_, lines, depth, std::exchange(is_zero_, false));
}

double GramMatrix::trace() const {
  std::vector<double> diagonal(matrices_.size);
  diagonal_.download<double>(diagonal);
  return std::accumulate(diagonal.begin(), diagonal.end(), 0.0);
}

bool GramMatrix::factor(std::span<const double> added) {
  progress_.fill(0);
  gpu_.launch(
      module_[kFactorGram],
      {.blocks = workers_, .threads = gram::kThreads, .shared_bytes = gram::kRingBytes, .cooperative = true},
      gram::Factoring{matrices_, vector_.upload(added), tasks_.as<gram::Task>(), starts_.as<int>(),
                      waits_.as<gram::Wait>(), progress_.as<unsigned>()});
  unsigned failed = 0;
  progress_.download<unsigned>({&failed, 1});
  return failed == 0;
}

void GramMatrix::solve(std::span<double> vector) {
  std::vector<double> padded(matrices_.pitch);
  std::ranges::copy(vector, padded.begin());
  vector_.upload<double>(padded);
  gpu_.launch(module_[kSolveGram],
              {.threads = gram::kSolverThreads, .shared_bytes = gram::kBlock * sizeof(double)}, matrices_,
              vector_.as<double>());
  vector_.download(vector);
}

}  // namespace sprintnn::cuda
