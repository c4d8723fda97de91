#include "core/option_names.hpp"

#include <gtest/gtest.h>

namespace sprintnn::test {
namespace {

TEST(OptionNames, AFlagBecomesItsField) {
  EXPECT_EQ(for_caller("--lr-power is for --lr-schedule invscaling; lower --lr (--weight, --weight-decay)"),
            ".rate_power is for .rate_schedule = invscaling; lower .learning_rate (.weight, .weight_decay)");
}

TEST(OptionNames, AUsersTextStaysAsItIs) {
  const std::string message = "runs/--lr: the column 'a --lr b' of --lrs isn't '--drop'";
  EXPECT_EQ(for_caller(message), message);
  EXPECT_EQ(for_caller("'a' is wrong; use --drop"), "'a' is wrong; use .drop");
}

}  // namespace
}  // namespace sprintnn::test
