#include "backend/cuda/matrix/blocked_inverse.hpp"

#include <fmt/format.h>

namespace sprintnn::cuda::matrix {
namespace {

/// What one block of `clear_messages` clears.
template <class T>
constexpr Index kClearedPerBlock = kPlainThreads * kPackLength<T>;

}  // namespace

/// Turns each step into a short chain of launches.
template <class T>
class BlockedInverse<T>::Recording {
 public:
  Recording(const BlockedInverse& inverse, GraphRecorder& recorder)
      : inverse_(inverse),
        session_(inverse.session_),
        recorder_(recorder),
        arguments_(inverse.arguments_),
        count_(arguments_.matrices.count) {}

  void record() {
    const InversionShape shape = inversion_shape(arguments_.size, inverse_.panel_);
    const std::vector<InversionStep> steps = inversion_steps(shape);
    const Plan plan = plan_inversion(shape);
    std::vector<int> last_launches;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      after_.clear();
      for (const Predecessor before : plan.groups[i].after) {
        if (before.lag == 0) after_.push_back(last_launches[before.index]);
      }
      record_step(steps[i]);
      last_launches.push_back(launches_ - 1);
    }
  }

 private:
  void record_step(const InversionStep& step) {
    arguments_.rows = {static_cast<int>(step.rows.first), static_cast<int>(step.rows.count)};
    arguments_.panel = {static_cast<int>(step.panel.first), static_cast<int>(step.panel.count)};
    if (step.panel.count < arguments_.size)
      arguments_.packed =
          inverse_.arguments_.packed + step.buffer * inverse_.panel_.panel_rows * arguments_.pitch;
    // The panels, and the updates that each one waits for, are the longest chain.
    urgent_ = step.kind != InversionStep::Kind::update ||
              (step.rows.first == step.panel.end() && step.rows.count <= step.panel.count);
    const Index bands = count_ * ceil_div(arguments_.size, kBandRows);
    const Index column_groups = count_ * ceil_div(arguments_.size, kLanes);
    switch (step.kind) {
      case InversionStep::Kind::load:
        return add_plain(StepKernel::load, bands);
      case InversionStep::Kind::weigh:
        return add_plain(StepKernel::weigh, column_groups);
      case InversionStep::Kind::panel:
        return record_panel();
      case InversionStep::Kind::update:
        return record_update();
      case InversionStep::Kind::store:
        add_plain(StepKernel::store, bands);
        return add_plain(StepKernel::measure, column_groups);
    }
  }

  void record_panel() {
    const PanelShape& shape = inverse_.panel_;
    const int blocks = ceil_div(arguments_.panel.count, shape.block_rows);
    if (blocks > 1)
      add_plain(StepKernel::clear_messages, count_ * inverse_.messages_length() / kClearedPerBlock<T>);
    add(session_.kernel(panel_source<T>(shape)),
        {.blocks = count_ * blocks,
         .threads = shape.threads,
         .shared_bytes = static_cast<int>(kLanes * sizeof(unsigned) + 2 * shape.block_rows * sizeof(T)),
         .cooperative = blocks > 1},
        arguments_);
  }

  void record_update() {
    const RowRange rows = arguments_.rows;
    const Index pitch = arguments_.pitch;
    add_plain(StepKernel::take_factors, ceil_div(rows.count, kFactorRows));
    const ProductKernel<T> kernel{
        .tiling = choose_tiling<T>(rows.count, pitch, 1, session_.gpu().properties()),
        .left = Reading::in_packs,
        .right = Reading::in_packs,
        .whole_packs = true,
        .adds = true};
    add(session_.kernel(kernel.source()), kernel.grid(rows.count, pitch, 1),
        ProductArguments<T>{.left = {arguments_.factors + rows.first, pitch, 0},
                            .right = {arguments_.packed, pitch, 0},
                            .result = arguments_.work + rows.first * pitch,
                            .rows = rows.count,
                            .columns = pitch,
                            .depth = arguments_.panel.count});
  }

  void add_plain(StepKernel kernel, Index blocks) {
    add(session_.kernel(steps_source<T>(), static_cast<std::size_t>(kernel)),
        {.blocks = blocks, .threads = kPlainThreads, .shared_bytes = 2 * kPlainThreads * sizeof(T)},
        arguments_);
  }

  template <class Arguments>
  void add(Handle function, Grid grid, const Arguments& arguments) {
    grid.urgent = urgent_;
    recorder_.add(after_, function, grid, arguments);
    after_ = {launches_++};
  }

  const BlockedInverse& inverse_;
  const Session& session_;
  GraphRecorder& recorder_;
  StepArguments<T> arguments_;
  Index count_;
  std::vector<int> after_;
  int launches_ = 0;
  bool urgent_ = false;
};

template <class T>
BlockedInverse<T>::BlockedInverse(Session& session, const Inversions<T>& layout, int size,
                                  const PanelShape& panel)
    : session_(session), panel_(panel) {
  arguments_.matrices = layout;
  arguments_.size = size;
  arguments_.pitch = round_up(size, kLanes);
  arguments_.matrices.count = matrices_at_once(layout.count);
  session.lay_out([&](Carver& carver) { take_room(carver, arguments_.matrices.count); });
}

template <class T>
Index BlockedInverse<T>::matrices_at_once(Index batch) {
  if (panel_.panel_rows < arguments_.size) return 1;
  if (panel_.blocks() > 1)
    return part_length(batch, session_.gpu().properties().multiprocessors / panel_.blocks());
  Carver one;
  take_room(one, 1);
  return part_length(batch, kUsualBytes / one.bytes);
}

template <class T>
void BlockedInverse<T>::take_room(Carver& carver, Index count) {
  const Index size = arguments_.size;
  const Index line = count * arguments_.pitch;
  arguments_.matrices.values = carver.take<T>(count * size * size);
  arguments_.matrices.norms = carver.take<Norms<T>>(count);
  arguments_.work = carver.take<T>(size * line);
  arguments_.sums = carver.take<T>(2 * ceil_div(size, kBandRows) * line);
  arguments_.row_sizes = carver.take<T>(line);
  arguments_.column_sizes = carver.take<T>(line);
  arguments_.weights = carver.take<T>(line);
  arguments_.pivots = carver.take<int>(line);
  arguments_.messages = carver.take<T>(count * messages_length());
  const Index panel = panel_.panel_rows < size ? panel_.panel_rows * line : 0;
  arguments_.packed = carver.take<T>(kPanelBuffers * panel);
  arguments_.factors = carver.take<T>(panel);
}

template <class T>
Index BlockedInverse<T>::messages_length() const {
  const Index messages = panel_.blocks() > 1 ? panel_.panel_rows : 0;
  return round_up(messages * message_length(panel_.threads, panel_.columns_each), kClearedPerBlock<T>);
}

template <class T>
const LaunchGraph& BlockedInverse<T>::graph() const {
  const Inversions<T>& own = matrices();
  return session_.graph(fmt::format("{} {} {} {} {} {} {} {} {}", static_cast<const void*>(own.values),
                                    sizeof(T), own.count, arguments_.size, own.row_stride, panel_.threads,
                                    panel_.columns_each, panel_.block_rows, panel_.panel_rows),
                        [&](GraphRecorder& recorder) { Recording(*this, recorder).record(); });
}

template class BlockedInverse<float>;
template class BlockedInverse<double>;

}  // namespace sprintnn::cuda::matrix
