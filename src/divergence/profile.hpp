// The requests of a trace or a gather, summed up for each access site.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"
#include "divergence/sectors.hpp"

namespace sprintnn::divergence {

enum class Access { load, store, atomic };
inline constexpr std::array kAccessNames{"load", "store", "atomic"};

struct Counts {
  Index requests = 0;
  Index sectors = 0;
  Index ideal = 0;

  [[nodiscard]] Index wasted() const { return sectors - ideal; }

  Counts& operator+=(const Counts& other) {
    requests += other.requests;
    sectors += other.sectors;
    ideal += other.ideal;
    return *this;
  }
};

/// Launches of one kernel share their sites.
struct SiteName {
  std::string kernel;
  std::optional<std::uint64_t> pc;
  std::string operation;

  bool operator==(const SiteName&) const = default;
  bool operator<(const SiteName& other) const;
};

/// Wasted sectors, request by request.
using Series = std::vector<std::uint8_t>;

struct Site {
  struct Waste {
    Index sectors = 0;
    double extent = 0;  ///< The sum of `Footprint::extent` over the wasted sectors.
  };

  Access access = Access::load;
  int width = 0;
  std::optional<int> source_line = {};
  Counts counts = {};
  std::array<Waste, kPatterns> waste = {};
  /// The first requests, as far as the profile's limits allow.
  Series series = {};
  /// Whether a request beyond those differed from the first.
  bool varies_later = false;
};

class Profile {
 public:
  /// These bound the memory, however long a trace is. Counts go on beyond them.
  static constexpr Index kLongestSeries = Index{1} << 25U;
  static constexpr Index kMostKept = Index{1} << 27U;
  static constexpr std::size_t kMostSites = 200'000;

  /// Finds or adds a site, which stays where it is. Throws `DataError` beyond `kMostSites`.
  Site& site(const SiteName& name, Access access, int width);

  /// Requests must come in logical order: by launch, block and warp.
  void record(Site& site, const Footprint& footprint);

  [[nodiscard]] const std::map<SiteName, Site>& sites() const { return sites_; }

 private:
  std::map<SiteName, Site> sites_;
  Index kept_ = 0;
};

}  // namespace sprintnn::divergence
