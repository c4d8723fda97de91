#include "core/ranks.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace sprintnn {

void require_same_on_ranks(Ranks& ranks, std::string_view own, std::string_view what,
                           std::string_view remedy) {
  const std::vector<std::string> all = ranks.gather(own);
  const auto other = std::ranges::find_if(all, [&](const std::string& each) { return each != all.front(); });
  if (other != all.end())
    fail<DataError>("rank {} has other {} than rank 0; {}", other - all.begin(), what, remedy);
}

}  // namespace sprintnn
