#include "divergence/remedy.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sprintnn::divergence {

std::string remedy_for(const Site& site) {
  const auto* worst = std::ranges::max_element(site.waste, {}, &Site::Waste::sectors);
  if (worst->sectors == 0) return "";
  const double extent = worst->extent / static_cast<double>(worst->sectors);
  switch (static_cast<Pattern>(worst - site.waste.begin())) {
    case Pattern::contiguous:
      return "Contiguous but misaligned: start the array, and pad each row, to a multiple of 32 bytes.";
    case Pattern::strided:
      return fmt::format(
          "Lanes are {:.0f} bytes apart and use {} each: give neighbouring lanes neighbouring elements, by a "
          "structure of arrays or a transpose in shared memory.",
          extent, site.width);
    case Pattern::short_runs:
      return fmt::format(
          "Runs of about {:.0f} bytes, as in a gather of short rows: pad the rows to whole sectors, or "
          "repack them in the order of use if they are used again.",
          extent);
    case Pattern::scattered:
      break;
  }
  return site.access == Access::load ? "Scattered elements: sort the indices, reorder the table by "
                                       "frequency, or keep its hot entries in shared memory."
                                     : "Scattered elements: sort the indices, or collect the updates in "
                                       "shared memory and write them in runs.";
}

std::string remedy_for(const MappingChoice& choice) {
  const Candidate& best = choice.best();
  const std::string gain =
      fmt::format("{:.0f} sectors a batch instead of {:.0f}, and about {:.3g} ms less over the run.",
                  best.sectors, choice.candidates.front().sectors, best.net_saving / 1000);
  switch (best.mapping) {
    case Mapping::pad_rows:
      return fmt::format("Copy the rows once into records of {} values: {}", best.size, gain);
    case Mapping::repack_epoch:
      if (choice.chosen == 0)
        return "Copy each epoch's rows into records as they are needed: keeping them all would save too "
               "little, or not fit.";
      return "Repack each epoch's rows in their shuffled order: " + gain;
    case Mapping::in_place:
      break;
  }
  if (choice.candidates.size() == 1) return "Read in place.";
  return "Read in place: no other mapping saves enough, after its move.";
}

}  // namespace sprintnn::divergence
