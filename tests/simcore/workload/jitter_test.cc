#include <algorithm>

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TEST(Jitter, DelaysEachSubmissionWithinItsBoundAndKeepsTheOrder) {
  TestScenario scenario = OnFlatMachine(8, BusyLog(200, 8));
  const std::vector<Row> plain = RunPolicy(scenario).Table();
  scenario.spec.shaping.jitter = 30;
  const std::vector<Row> delayed = RunPolicy(scenario).Table();
  EXPECT_EQ(Column(delayed, "job_id"), Column(plain, "job_id"));
  const std::vector<double> times = Column(delayed, "submission_time");
  EXPECT_TRUE(std::ranges::is_sorted(times));
  double sum = 0;
  for (size_t i = 0; i < times.size(); ++i) {
    const double delay = times[i] - plain[i]["submission_time"];
    EXPECT_TRUE(delay > 0 && delay <= 30) << delay;
    sum += delay;
  }
  EXPECT_NEAR(sum / 200, 15, 2);
  EXPECT_EQ(Column(RunPolicy(scenario).Table(), "submission_time"), times);
  scenario.spec.episode.seed = 1;
  EXPECT_NE(Column(RunPolicy(scenario).Table(), "submission_time"), times);
  scenario.spec.shaping.jitter = -1;
  EXPECT_BAD_INPUT(scenario.Open(), "--jitter");
}

}  // namespace
}  // namespace batchloop
