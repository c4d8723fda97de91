#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

namespace sprintnn::test {

/// Checks a RapidCheck property from a fixed seed, so that a failure repeats.
template <class Property>
void expect_property(Property property, int trials = 100) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = trials;
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace sprintnn::test
