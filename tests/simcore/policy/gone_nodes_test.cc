#include <fmt/ranges.h>

#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/decision_time.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TestScenario WithOutages(TestScenario scenario, const std::string& rows) {
  scenario.spec.failures.outages = "outages";
  scenario.files["outages"] = "start,end,nodes,kind\n" + rows;
  return scenario;
}

std::vector<std::string> Rejected(const TestScenario& scenario, const std::string& policy) {
  std::vector<std::string> ids;
  for (const Row& row : RunPolicy(scenario, policy).Table()) {
    if (row.Text("final_state") == "REJECTED") ids.push_back(row.Text("job_id"));
  }
  return ids;
}

TEST(GoneNodes, EveryPolicyRejectsWhatCanNeverFitAgainAndNothingElse) {
  const TestScenario jobs = OnFlatMachine(
      2, JobList({Holds("hit", 0, 2, 100), Holds("waits", 1, 2, 10),
                  Holds("held", 2, 2, 10, R"("dependencies": ["hit"])"),
                  Holds("small", 3, 1, 10, R"("dependencies": ["held"])"),
                  Flexible("malleable", 4, {1, 2}, Sleeps(1, 5)), Holds("late", 500, 2, 10)}));
  for (const PolicyEntry& entry : BuiltInPolicies()) {
    if (entry.name == "grap") continue;
    const std::string policy(entry.name);
    SCOPED_TRACE(policy);
    for (const char* rows : {"30,,1,failure", "30,,1,maintenance", "30,60,1,failure\n50,,1,failure",
                             "30,40,1,failure\n40,50,1,failure\n50,,1,drain"}) {
      EXPECT_THAT(Rejected(WithOutages(jobs, rows), policy),
                  ElementsAre("hit", "waits", "held", "late"));
    }
    EXPECT_THAT(Rejected(WithOutages(jobs, "30,,1,drain"), policy),
                ElementsAre("waits", "held", "late"));
    EXPECT_THAT(Rejected(WithOutages(jobs, "30,9000,1,failure\n20000,,1,failure"), policy),
                IsEmpty());
  }
}

TEST(GoneNodes, AreToldOnceAndSayNothingOfRepairs) {
  const auto simulation = Must(WithOutages(OnFlatMachine(3, JobList({Holds("a", 0, 1, 100)})),
                                           "10,20,1-2,failure\n15,,2,failure")
                                   .Open());
  Step(*simulation);
  const StepReply failed = Step(*simulation, {Start(0, 0, 0)});
  EXPECT_EQ(Describe(failed), "10: down 1-2");
  EXPECT_EQ(ToString(failed.gone_nodes.ranges()), "2");
  const StepReply repaired = Step(*simulation);
  EXPECT_EQ(Describe(repaired), "20: up 1");
  EXPECT_TRUE(repaired.gone_nodes.empty());
  EXPECT_EQ(ToString(Must(simulation->GetState()).gone_nodes.ranges()), "2");
}

TEST(GoneNodes, CountAsCoresAndUnderGrap) {
  TestScenario cores = WithOutages(
      OnFlatMachine(2, JobList({Holds("five", 9, 5, 1), Holds("four", 9, 4, 1)})), "5,,0,failure");
  cores.spec.machine = {.cores = 4, .allocate = Allocate::kCores};
  EXPECT_THAT(Rejected(cores, "fcfs"), ElementsAre("five"));
  const TestScenario optical =
      WithOutages(OnGenerated(R"("topology": "reconfigurable_dragonfly", "groups": 17,
                                 "nodes_per_group": 4, "ports_per_group": 16)",
                              JobList({Holds("all", 0, 68, 100), Holds("rest", 1, 67, 1)})),
                  "5,,9,failure");
  EXPECT_THAT(Rejected(optical, "grap"), ElementsAre("all"));
}

TEST(GoneNodes, StallNoPolicy) {
  CheckProperty(60, [] {
    TestScenario scenario = OnTestPlatform(RandomJobList(16));
    scenario.Configure(R"("pfs_read_links": ["pfs_link"], "pfs_write_links": ["pfs_link"])");
    scenario.spec.failures = {.mtbf = 500.0 * Pick(0, 1), .mttr = 50};
    std::string rows;
    for (uint32_t count = Pick(1, 4); count > 0; --count) {
      const uint32_t start = Pick(0, 200);
      const uint32_t first = Pick(0, 15);
      rows += fmt::format(
          "{},{},{}-{},{}\n", start, Pick(0, 1) == 0 ? "" : std::to_string(start + Pick(1, 100)),
          first, Pick(first, 15), PickFrom<std::string>({"failure", "drain", "maintenance"}));
    }
    scenario = WithOutages(scenario, rows);
    const double decision_time = 3.0 * Pick(0, 1);
    for (const PolicyEntry& entry : BuiltInPolicies()) {
      if (entry.name == "grap") continue;
      const auto simulation = Must(scenario.Open());
      const absl::Status status =
          Drive(*simulation, *WithDecisionTime(Must(MakePolicy(entry.name)), decision_time));
      Require(status.ok(), fmt::format("{}: {}\n{}", entry.name, status.ToString(), rows));
      const std::vector<std::string> violations = Violations(ResultsOf(*simulation));
      Require(violations.empty(), fmt::format("{}: {}", entry.name, fmt::join(violations, "\n")));
    }
  });
}

TEST(GoneNodes, ReachAPolicyThroughAServer) {
  const TempDir folder;
  const ServerProcess server;
  const Outcome outcome = RunBatchloop(
      {"run", "--workload", folder.Write("log", SwfLog({{0, 100, 2}, {1, 10, 1}})), "--nodes", "2",
       "--outages", folder.Write("outages", "start,end,nodes,kind\n30,,1,failure\n"), "--policy",
       "easy", "--server", server.address(), "--out", folder / "out"});
  EXPECT_THAT(outcome.out, HasSubstr("2: 1 completed, 1 rejected")) << outcome.err;
}

}  // namespace
}  // namespace batchloop
