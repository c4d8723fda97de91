#include "matrix/matrix_cases.hpp"
#include "support/temporary_folder.hpp"
#include "tools/report/matrix_report.hpp"

namespace sprintnn::test {
namespace {

using bench::MatrixOperation;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(MatrixSweep, GivesNoTimeUnlessEveryRunIsRight) {
  const auto honest = bench::make_contender<float>("cpu", 1);
  for (const MatrixOperation operation : {MatrixOperation::multiply, MatrixOperation::invert}) {
    const bench::MatrixProblem<float> problem(operation, 30, 2);
    EXPECT_GT(bench::time_contender(honest, problem).seconds.compute, 0);
    int runs = 0;
    const bench::Contender<float> stalls{"stalls", "", [&](const auto& own, std::span<float> result) {
                                           return ++runs == 4 ? MatrixPhases{} : honest.run(own, result);
                                         }};
    const bench::Contender<float> errs{"errs", "", [&](const auto& own, std::span<float> result) {
                                         honest.run(own, result);
                                         result[1234] += 0.01F;
                                         return MatrixPhases{};
                                       }};
    for (const auto& contender : {stalls, errs})
      EXPECT_THAT([&] { bench::time_contender(contender, problem); },
                  ThrowsMessage<Error>(HasSubstr("no time is given")));
  }
}

using OnGpuMatrixSweep = GpuTest;

TEST_F(OnGpuMatrixSweep, TimesThePhasesOfRightResults) {
  bench::MatrixResults results;
  for (const Index batch : {1, 3})
    bench::sweep_matrices({.sizes = {8, 33}, .contenders = {"cuda", "cublas"}, .batch = batch}, results);
  if (!results.skips.empty()) GTEST_SKIP() << results.skips.front();
  EXPECT_EQ(results.rows.size(), 16);
  for (const bench::MatrixTiming& row : results.rows)
    EXPECT_GT(std::min({row.seconds.upload, row.seconds.compute, row.seconds.download}), 0);
}

/// Made-up times: the GPU computes faster at every size, but its transfers lose it the first.
TEST(MatrixReport, CountsTransfersAgainstAGpu) {
  bench::MatrixResults results;
  results.rows = {{MatrixOperation::invert, "cpu", 100, {0, 2, 0}},
                  {MatrixOperation::invert, "cuda", 100, {2, 1, 0.5}},
                  {MatrixOperation::invert, "cpu", 200, {0, 16, 0}},
                  {MatrixOperation::invert, "cuda", 200, {4, 3, 1}}};
  EXPECT_THAT(report::break_even_sentences(results, MatrixOperation::invert),
              ElementsAre("sprintnn on the GPU against sprintnn on the CPU, transfers included: faster from "
                          "size 200 on; 2.00 times the speed at size 200, with a spread of 0%"));
  const TemporaryFolder folder;
  report::write_split_files(folder.path(), results, results.rows.back());
  EXPECT_EQ(contents_of(folder.path() / "inversion_CUDA.csv"), "100 3.5\n200 8\n");
  EXPECT_EQ(contents_of(folder.path() / "load_inversion_CUDA.csv"), "100 2\n200 4\n");
  EXPECT_EQ(contents_of(folder.path() / "read_inversion_CUDA.csv"), "100 0.5\n200 1\n");
  report::write_sweep_page(folder.path(), report::matrix_page({}, results));
  EXPECT_THAT(contents_of(folder.path() / "invert-transfers.svg"), HasSubstr("<title>200, 62.5</title>"));
}

TEST(MatrixReport, CallsADifferenceWithinTheSpreadATie) {
  const auto compare = [](double seconds, double spread) {
    bench::MatrixResults results;
    results.rows = {{MatrixOperation::invert, "single", 100, {0, 1, 0}},
                    {MatrixOperation::invert, "threads", 100, {0, seconds, 0}, 0, 1, spread}};
    return report::break_even_sentences(results, MatrixOperation::invert).at(0);
  };
  EXPECT_THAT(compare(0.99, 0), HasSubstr(": a tie"));
  EXPECT_THAT(
      compare(0.8, 0.3),
      HasSubstr(": a tie at every size measured; 1.25 times the speed at size 100, with a spread of 30%"));
  EXPECT_THAT(compare(0.8, 0.1), HasSubstr(": faster"));
  EXPECT_THAT(compare(1.25, 0.1), HasSubstr(": slower"));
}

}  // namespace
}  // namespace sprintnn::test
