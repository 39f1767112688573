#include <fmt/format.h>

#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TestScenario WithLaunchDelay(double seconds, uint32_t nodes, const std::string& workload) {
  TestScenario scenario = OnFlatMachine(nodes, workload);
  scenario.spec.launch_delay = seconds;
  return scenario;
}

TEST(LaunchDelay, CountsAsWaitingAndNotAgainstTheWalltime) {
  const Results results =
      RunPolicy(WithLaunchDelay(2, 1, SwfLog({{0, 10, 1, 10}, {1, 10, 1, 10}})));
  EXPECT_THAT(Column(results.Table(), "starting_time"), ElementsAre(2, 14));
  EXPECT_THAT(Column(results.Table(), "execution_time"), ElementsAre(10, 10));
  EXPECT_THAT(Column(results.Table(kAllocationsFile), "starting_time"), ElementsAre(0, 2, 12, 14));
  EXPECT_EQ(results.summary.completed, 2);
  EXPECT_EQ(results.summary.mean_waiting_time, 7.5);
  EXPECT_EQ(results.summary.utilization, 1);
  EXPECT_THAT(Violations(results), testing::IsEmpty());
}

// A job with a delay takes from the machine what a longer job without one does.
TEST(LaunchDelay, PlannersTreatItAsPartOfTheJobAmidMaintenance) {
  CheckProperty(60, [] {
    constexpr double kDelay = 7;
    std::vector<LogJob> jobs;
    std::vector<LogJob> longer;
    for (uint32_t count = Pick(2, 25), now = 0; count > 0; --count, now += Pick(0, 10)) {
      const double seconds = Pick(1, 30);
      const LogJob& job =
          jobs.emplace_back(LogJob{1.0 * now, seconds, Pick(1, 8), seconds + Pick(0, 10)});
      longer.push_back({job.submit_time, seconds + kDelay, job.size, job.request + kDelay});
    }
    const uint32_t window = Pick(20, 150);
    const auto policy = PickFrom<std::string>({"fcfs", "easy", "conservative"});
    const auto ends = [&](TestScenario scenario) {
      scenario.spec.failures.outages = "outages";
      scenario.files["outages"] =
          fmt::format("start,end,nodes,kind\n{},{},0-5,maintenance", window, window + 9);
      const Results results = RunPolicy(scenario, policy);
      Require(results.summary.requeues == 0 && Violations(results).empty(), policy);
      return Column(results.Table(), "finish_time");
    };
    Require(
        ends(WithLaunchDelay(kDelay, 8, SwfLog(jobs))) == ends(OnFlatMachine(8, SwfLog(longer))),
        policy + "\n" + SwfLog(jobs));
  });
}

TEST(LaunchDelay, ReachesIntoAReservation) {
  const auto simulation = Must(WithLaunchDelay(5, 1, SwfLog({{0, 10, 1, 10}})).Open());
  Step(*simulation);
  const auto from = [](double start) { return MakeReservation{{"r", start, 50, Nodes(0, 0)}}; };
  EXPECT_FALSE(TryStep(*simulation, {from(14), Start(0, 0, 0)}).ok());
  Step(*simulation, {Start(0, 0, 0)}, 1);
  EXPECT_EQ(Must(simulation->GetState()).jobs[0].start_time, 5);
  EXPECT_FALSE(TryStep(*simulation, {from(14)}).ok());
  EXPECT_EQ(Describe(Step(*simulation, {from(15)})), "15: ended 0, finished");
}

TEST(LaunchDelay, StandsStillDuringASuspensionAndComesAgainAfterARequeue) {
  const auto simulation = Must(WithLaunchDelay(5, 1, SwfLog({{0, 10, 1, 10}})).Open());
  Step(*simulation);
  Step(*simulation, {Start(0, 0, 0)}, 3);
  Step(*simulation, {RequeueJob{JobIndex{0}}, Start(0, 0, 0)}, 5);
  Step(*simulation, {SuspendJob{JobIndex{0}}}, 20);
  EXPECT_EQ(Describe(Step(*simulation, {ResumeJob{JobIndex{0}}})), "33: ended 0, finished");
  const Results results = ResultsOf(*simulation);
  EXPECT_EQ(results.Table()[0]["starting_time"], 23);
  EXPECT_EQ(results.Table()[0]["suspended_time"], 0);
  EXPECT_THAT(Violations(results), testing::IsEmpty());
}

TEST(LaunchDelay, AJobThatIsKilledMeanwhileHasNotRun) {
  const auto simulation = Must(WithLaunchDelay(5, 1, SwfLog({{0, 10, 1, 10}})).Open());
  Step(*simulation);
  Step(*simulation, {Start(0, 0, 0)}, 3);
  Step(*simulation, {KillJob{JobIndex{0}}});
  const Results results = ResultsOf(*simulation);
  EXPECT_EQ(results.Table()[0].Text("starting_time"), "");
  EXPECT_THAT(Column(results.Table(kAllocationsFile), "finish_time"), ElementsAre(3));
  EXPECT_THAT(Violations(results), testing::IsEmpty());
}

TEST(LaunchDelay, ChargesTheJobForItsIdleNodes) {
  TestScenario scenario =
      OnGenerated(R"("node_kinds": [{"count": 1, "watts": {"idle": 100, "busy": 300}}])",
                  SwfLog({{0, 10, 1, 10}}));
  scenario.spec.launch_delay = 2;
  EXPECT_EQ(RunPolicy(scenario).Table()[0]["consumed_energy"], 2 * 100 + 10 * 300);
}

TEST(LaunchDelay, EveryPolicyEndsEveryJobAmidFailuresAndPreemption) {
  CheckProperty(25, [] {
    TestScenario scenario = OnTestPlatform(RandomJobList(16));
    scenario.Configure(R"("pfs_read_links": ["pfs_link"], "pfs_write_links": ["pfs_link"])");
    scenario.spec.failures = {.mtbf = 3000.0 * Pick(0, 1), .mttr = 20};
    scenario.spec.launch_delay = PickFrom<double>({0.1, 3, 40});
    const auto preempt = PickFrom<std::string>({"", ":preempt=suspend", ":preempt=requeue"});
    for (const PolicyEntry& entry : BuiltInPolicies()) {
      if (entry.name == "grap" || entry.name == "slurm-model")
        continue;  // They need other machines.
      const std::string policy = std::string(entry.name) + preempt;
      const auto simulation = Must(scenario.Open());
      const absl::Status status = Drive(*simulation, *Must(MakePolicy(policy)));
      Require(status.ok(), fmt::format("{}: {}", policy, status.ToString()));
      const std::vector<std::string> violations = Violations(ResultsOf(*simulation));
      Require(violations.empty(), policy + (violations.empty() ? "" : ": " + violations.front()));
    }
  });
}

}  // namespace
}  // namespace batchloop
