#include "tools/report/grid_mapping_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "formats/html/text_table.hpp"

namespace sprintnn::report {
namespace {

const char* level_mapping_name(const divergence::LevelMapping& level) {
  return level.owned ? "owners" : "atomics";
}

}  // namespace

std::string grid_mapping_as_text(const GridShape& grid, const divergence::GridMapping& mapping) {
  TextTable table{{"level", "side", "entries", "sectors", "hottest line", "atomics, us", "slices", "turns",
                   "owners, us", "mapping"}};
  for (int index = 0; const divergence::LevelMapping& level : mapping.levels) {
    table.push_back({std::to_string(index), std::to_string(grid.levels[index].side),
                     std::to_string(grid.levels[index].entries), fmt::format("{:.1f}", level.sectors),
                     fmt::format("{:.0f}", level.hottest_adds),
                     fmt::format("{:.1f}", level.atomics_microseconds), std::to_string(level.slices),
                     fmt::format("{:.1f}", level.turns), fmt::format("{:.1f}", level.owners_microseconds),
                     level_mapping_name(level)});
    ++index;
  }
  return fmt::format(
      "The lookups copy {} of the hash grid's levels to shared memory.\n"
      "The hash grid's gradient takes the points {}: {:.1f} us in their own order, and {:.1f} shuffled.\n{}",
      mapping.levels_on_chip, mapping.shuffles ? "shuffled" : "as they come", mapping.ordered_microseconds,
      mapping.shuffled_microseconds, columns_of_numbers(table, "  "));
}

nlohmann::ordered_json grid_mapping_as_json(const GridShape& grid, const divergence::GridMapping& mapping) {
  nlohmann::ordered_json object{{"levels_on_chip", mapping.levels_on_chip},
                                {"owners", mapping.owners},
                                {"shuffles", mapping.shuffles},
                                {"ordered_us", mapping.ordered_microseconds},
                                {"shuffled_us", mapping.shuffled_microseconds}};
  for (int index = 0; const divergence::LevelMapping& level : mapping.levels) {
    object["levels"].push_back({{"side", grid.levels[index].side},
                                {"entries", grid.levels[index].entries},
                                {"mapping", level_mapping_name(level)},
                                {"sectors", level.sectors},
                                {"hottest_line", level.hottest_adds},
                                {"atomics_us", level.atomics_microseconds},
                                {"slices", level.slices},
                                {"turns", level.turns},
                                {"owners_us", level.owners_microseconds}});
    ++index;
  }
  return object;
}

}  // namespace sprintnn::report
