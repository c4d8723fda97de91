#include "support/path_cases.hpp"

namespace sprintnn::test {

Case sized_for(const Backend& backend, Case c) {
  constexpr int kMoreThanABlock = 152;
  if (backend.path == cuda::PathKind::streaming && c.batch == Case{}.batch) {
    c.batch += kMoreThanABlock;
    c.rows += 2 * kMoreThanABlock;
  }
  return c;
}

std::vector<std::tuple<Case, Backend>> cases_on_backends() {
  const std::vector<Backend> backends = every_backend();
  std::vector<std::tuple<Case, Backend>> pairs;
  for (const Case& c : cases()) {
    // Making every problem would slow the start of each run where there is no GPU to ask about.
    std::optional<EngineSpec> spec;
    if (local_gpu()) spec = Problem(c).spec;
    for (const Backend& backend : backends) {
      const Case sized = sized_for(backend, c);
      if (spec) spec->training.value().batch = sized.batch;
      if (!spec || backend.takes(*spec)) pairs.emplace_back(sized, backend);
    }
  }
  return pairs;
}

}  // namespace sprintnn::test
