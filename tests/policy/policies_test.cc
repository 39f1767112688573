#include <algorithm>

#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::vector<double> Starts(const std::string& policy, uint32_t nodes,
                           const std::vector<LogJob>& jobs) {
  return Column(RunPolicy(OnFlatMachine(nodes, SwfLog(jobs)), policy).Table(), "starting_time");
}

TEST(Fcfs, LetsNoJobOvertake) {
  EXPECT_THAT(Starts("fcfs", 4, {{0, 10, 3}, {1, 10, 2}, {2, 1, 1}}), ElementsAre(0, 10, 10));
}

TEST(Fcfs, RejectsAJobThatCanNeverFit) {
  const Results results = RunPolicy(OnFlatMachine(4, SwfLog({{0, 10, 5}, {1, 10, 4}})));
  EXPECT_EQ(results.Table().at(0).Text("final_state"), "REJECTED");
  EXPECT_EQ(results.summary.completed, 1U);
}

TEST(FcfsGrow, GrowsAJobIntoFreeNodes) {
  const auto jobs =
      JobList({Rigid(0, 3, Sleeps(15)), Flexible("malleable", 0, {1, 3}, Sleeps(10, 3))});
  const auto periods = RunPolicy(OnFlatMachine(4, jobs), "fcfs-grow").Table(kAllocationsFile);
  ASSERT_THAT(periods, SizeIs(3));
  EXPECT_EQ(periods[2]["starting_time"], 20);
  EXPECT_EQ(periods[2].Text("allocated_resources"), "0-1 3");
}

TEST(Easy, BackfillsWithoutDelayingTheHead) {
  // The third ends in time, the fourth takes the spare node, and the fifth finds none left.
  EXPECT_THAT(Starts("easy", 8, {{0, 10, 4}, {1, 10, 7}, {2, 8, 2}, {3, 50, 1}, {4, 50, 1}}),
              ElementsAre(0, 10, 2, 3, 20));
}

// EASY as its definition reads, one second at a time.
std::vector<double> ObviousEasy(int64_t nodes, const std::vector<LogJob>& jobs) {
  std::vector<double> starts(jobs.size(), kNever);
  const auto free_at = [&](double now, double then) {
    int64_t free = nodes;
    for (size_t i = 0; i < jobs.size(); ++i) {
      const bool runs = starts[i] <= now && now < starts[i] + jobs[i].run_time;
      if (runs && starts[i] + jobs[i].request > then) free -= jobs[i].size;
    }
    return free;
  };
  for (double now = 0; std::count(starts.begin(), starts.end(), kNever) > 0; ++now) {
    double shadow = kNever;
    int64_t spare = 0;
    for (size_t i = 0; i < jobs.size() && jobs[i].submit_time <= now; ++i) {
      if (starts[i] != kNever) continue;
      if (jobs[i].size > free_at(now, now)) {
        if (shadow != kNever) continue;
        for (shadow = now; free_at(now, shadow) < jobs[i].size;) ++shadow;
        spare = free_at(now, shadow) - jobs[i].size;
      } else if (now + jobs[i].request <= shadow) {
        starts[i] = now;
      } else if (jobs[i].size <= spare) {
        spare -= jobs[i].size;
        starts[i] = now;
      }
    }
  }
  return starts;
}

TEST(Easy, EqualsASlowObviousVersion) {
  CheckProperty(300, [] {
    std::vector<LogJob> jobs(Pick(1, 25));
    double time = 0;
    for (LogJob& job : jobs) {
      job = {time += Pick(0, 4), 1.0 * Pick(1, 20), Pick(1, 8)};
      job.request = job.run_time + Pick(0, 15);
    }
    Require(Starts("easy", 8, jobs) == ObviousEasy(8, jobs), SwfLog(jobs));
  });
}

}  // namespace
}  // namespace batchloop
