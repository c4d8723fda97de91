#include "train/checkpoint_pace.hpp"

#include <gtest/gtest.h>

namespace sprintnn::test {
namespace {

TEST(CheckpointPace, TheFirstIsNeverPutOff) {
  CheckpointPace pace;
  pace.note_size(1'000'000'000);
  EXPECT_EQ(pace.interval(), std::nullopt);
  EXPECT_TRUE(pace.affords_another(0));
}

TEST(CheckpointPace, IntervalsAndTwoRoundsTakeAtMostFivePercent) {
  constexpr double kSeconds = 0.25;
  CheckpointPace pace;
  pace.note_save(kSeconds);
  EXPECT_LE(kSeconds / pace.interval().value_or(0), 0.025);
  EXPECT_FALSE(pace.affords_another(0.99 * 2 * kSeconds / 0.025));
  EXPECT_TRUE(pace.affords_another(1.01 * 2 * kSeconds / 0.025));
}

TEST(CheckpointPace, GrowthLengthensTheIntervalUntilItIsTimed) {
  CheckpointPace pace;
  pace.note_size(1'000'000);
  pace.note_save(0.001);
  EXPECT_EQ(pace.interval(), 0.5);
  pace.note_size(128'000'000);
  EXPECT_GT(pace.interval(), 30.0);
  EXPECT_FALSE(pace.affords_another(30));
  pace.note_save(0.25);
  EXPECT_EQ(pace.interval(), 10.0);
  pace.note_size(32'000'000);
  EXPECT_EQ(pace.interval(), 10.0);
}

}  // namespace
}  // namespace sprintnn::test
