#include "model/picture_layout.hpp"

#include "core/fail.hpp"
#include "data/array_layout.hpp"
#include "model/internals.hpp"

namespace sprintnn {
namespace {

std::optional<Table> arranged_for(const FittedModel& model, const Table& table) {
  const Network& network = model.members.front().network;
  if (model.pictures && model.pictures->channels_last) return arranged_as(table, network.picture());
  // Other models do not say how their training data lay, so no transposition is known to be right for them.
  if (model.schema.header.image && network.has_windows() && arranged_as(table, network.picture())) {
    fail<DataError>("{}: its pictures are {}, but the model takes {}; give them in that shape", table.source,
                    table.header.picture.text(), network.picture().text());
  }
  return std::nullopt;
}

}  // namespace

void fit_picture_layout(const FittedModel& model, Table& table) {
  if (std::optional<Table> arranged = arranged_for(model, table)) table = std::move(*arranged);
  if (!table.header.image && model.pictures && model.pictures->channels_last == true) {
    table.notes.emplace_back(
        "The rows are flat, so they are taken to lie channel after channel, although the training data had "
        "its "
        "channels last; give an array with its axes to have it transposed");
  }
}

Dataset in_layout_of(const FittedModel& model, const Dataset& data) {
  std::optional<Table> arranged = arranged_for(model, Internals::table(data));
  return arranged ? Internals::dataset(std::move(*arranged)) : data;
}

}  // namespace sprintnn
