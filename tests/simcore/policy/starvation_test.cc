// The policies that make promises must keep them to, and among, jobs that have no walltime.

#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr const char* kPromisingPolicies[] = {"easy", "conservative", "io-aware",
                                              "priority:backfill=yes", "sjf:backfill=yes,hold=yes"};

// `first`, and behind them 199 jobs of one node and 100 s, one every `gap` seconds.
std::string BeforeAStream(std::vector<std::string> first, double gap, const std::string& members) {
  for (int i = 0; i < 199; ++i)
    first.push_back(Holds(fmt::format("later{}", i), 2 + i * gap, 1, 100, members));
  return JobList(first);
}

double StartOfSecondJob(const TestScenario& scenario, const std::string& policy) {
  return RunPolicy(scenario, policy).Table().at(1)["starting_time"];
}

TEST(NoWalltime, SpareNodesAreHandedOutOnlyOnce) {
  const std::string jobs =
      BeforeAStream({Holds("running", 0, 4, 50), Holds("wide", 1, 6, 10)}, 5, "");
  for (const char* policy : kPromisingPolicies)
    EXPECT_EQ(StartOfSecondJob(OnFlatMachine(8, jobs), policy), 50) << policy;
  const TestScenario on_dragonfly = OnGenerated(
      R"("topology": "reconfigurable_dragonfly", "groups": 4, "nodes_per_group": 2, "ports_per_group": 4)",
      jobs);
  EXPECT_NEAR(StartOfSecondJob(on_dragonfly, "grap"), 50, 1);  // It has to rewire first.
}

TEST(NoWalltime, AJobBehindOneWaitsOnlyForThoseThatHaveStartedMeanwhile) {
  // Three of the stream start at 2, 3 and 4, while the end of the first job is unknown.
  for (const std::string limit : {"", R"("walltime": 10)"}) {
    const std::string jobs = BeforeAStream(
        {Holds("running", 0, 1, 50), Holds("wide", 1, 4, 10, limit)}, 1, R"("walltime": 100)");
    for (const char* policy : kPromisingPolicies)
      EXPECT_EQ(StartOfSecondJob(OnFlatMachine(4, jobs), policy), 104) << policy << ' ' << limit;
  }
}

TEST(NoWalltime, AJobDoesNotWaitForTheLastMaintenance) {
  TestScenario scenario = OnFlatMachine(
      2,
      BeforeAStream({Holds("running", 0, 2, 50, R"("walltime": 50)"), Holds("unlimited", 1, 2, 10)},
                    50, R"("walltime": 100)"));
  scenario.spec.failures.outages = "outages";
  scenario.files["outages"] = "start,end,nodes,kind\n9000,9100,0-1,maintenance\n";
  for (const char* policy : kPromisingPolicies)
    EXPECT_EQ(StartOfSecondJob(scenario, policy), 50) << policy;
}

TEST(NoWalltime, AJobThatOutlastsItsEstimateCostsNobodyTheirPlace) {
  const std::string jobs = BeforeAStream({Holds("running", 0, 1, 50, R"("estimate": 10)"),
                                          Holds("wide", 1, 4, 10, R"("walltime": 10)")},
                                         1, R"("walltime": 100)");
  for (const char* policy : kPromisingPolicies)
    EXPECT_EQ(StartOfSecondJob(OnFlatMachine(4, jobs), policy), 50) << policy;
}

TEST(NoWalltime, ConservativeDelaysNoJobBeyondFcfsIfNoneHasOne) {
  CheckProperty(100, [] {
    std::vector<std::string> jobs(Pick(1, 25));
    double time = 0;
    for (size_t i = 0; i < jobs.size(); ++i)
      jobs[i] = Holds(std::to_string(i), time += Pick(0, 4), Pick(1, 8), Pick(1, 20));
    const auto starts = [&jobs](const char* policy) {
      return Column(RunPolicy(OnFlatMachine(8, JobList(jobs)), policy).Table(), "starting_time");
    };
    Require(starts("conservative") == starts("fcfs"), JobList(jobs));
  });
}

}  // namespace
}  // namespace batchloop
