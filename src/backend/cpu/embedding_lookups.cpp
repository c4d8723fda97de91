// Which rows of a table a batch uses, and how they and their gradients pass between the ranks.
#include "backend/cpu/tile_kernels.hpp"

namespace sprintnn::cpu {

void fetch_rows(const StepContext& context, PackedEmbedding& table, Index first, Index rows) {
  table.codes.resize(rows);
  for (Index row = 0; row < rows; ++row) table.codes[row] = context.code(table.embedding, first + row);
  table.shard.value().fetch(table.codes, table.state[static_cast<int>(State::weights)].data(),
                            table.stride());
  table.fetched_from = first;
}

void fetch_own_share(const StepContext& context, PackedEmbedding& table, Index batch_start) {
  const Index share = ceil_div(context.full_batch, context.ranks->size);
  const Index first = batch_start + context.ranks->rank * share;
  const Index end = std::min(batch_start + context.full_batch, context.order.count);
  fetch_rows(context, table, first, std::clamp<Index>(end - first, 0, share));
}

void collect_gradients(const StepContext& context, PackedEmbedding& table, TileView input_delta) {
  const int width = table.embedding.width;
  const auto copy_own = [&](std::vector<float>& to, Index rows_before, Index rows) {
    to.assign(rows * width, 0);
    for (Index row = 0; row < context.rows; ++row) {
      for (int i = 0; i < width; ++i)
        to[(rows_before + row) * width + i] = input_delta.element(row, table.shape.first_input + i);
    }
  };
  RowGradients& gradients = table.gradients;
  if (table.shard) {
    copy_own(table.own_deltas, 0, context.rows);
    table.shard->return_gradients(table.own_deltas, gradients);
  } else {
    // Every rank holds the table, so each needs the gradients of the others' rows too.
    copy_own(gradients.deltas, context.rows_before, context.batch_rows);
    if (context.ranks != nullptr) sum_over(*context.ranks, gradients.deltas);
    gradients.uses.clear();
    for (int row = 0; row < context.batch_rows; ++row) {
      const int code = context.code(table.embedding, context.first - context.rows_before + row);
      if (code >= 0) gradients.uses.emplace_back(code, row);
    }
  }
  std::ranges::sort(gradients.uses);
}

}  // namespace sprintnn::cpu
