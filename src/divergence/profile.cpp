#include "divergence/profile.hpp"

#include <tuple>

#include "core/fail.hpp"

namespace sprintnn::divergence {

bool SiteName::operator<(const SiteName& other) const {
  return std::tie(kernel, pc, operation) < std::tie(other.kernel, other.pc, other.operation);
}

Site& Profile::site(const SiteName& name, Access access, int width) {
  if (sites_.size() == kMostSites && !sites_.contains(name))
    fail<DataError>("the trace has more than {} access sites; analyse fewer kernels at a time", kMostSites);
  return sites_.try_emplace(name, Site{.access = access, .width = width}).first->second;
}

void Profile::record(Site& site, const Footprint& footprint) {
  const int wasted = footprint.wasted();
  site.counts += {1, footprint.sectors, footprint.ideal};
  Site::Waste& waste = site.waste[static_cast<int>(footprint.pattern)];
  waste.sectors += wasted;
  waste.extent += static_cast<double>(footprint.extent) * wasted;
  if (site.series.empty() || (std::ssize(site.series) < kLongestSeries && kept_ < kMostKept)) {
    site.series.push_back(static_cast<std::uint8_t>(wasted));
    ++kept_;
  } else if (wasted != site.series.front()) {
    site.varies_later = true;
  }
}

}  // namespace sprintnn::divergence
