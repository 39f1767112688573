#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TestScenario WithOutages(uint32_t nodes, const std::vector<std::string>& jobs,
                         const std::string& rows) {
  TestScenario scenario = OnFlatMachine(nodes, JobList(jobs));
  scenario.spec.failures.outages = "outages";
  scenario.files["outages"] = "start,end,nodes,kind\n" + rows;
  return scenario;
}

std::vector<double> Finishes(const TestScenario& scenario, const std::string& policy = "fcfs") {
  return Column(RunPolicy(scenario, policy).Table(), "finish_time");
}

TEST(Outages, AFailureRequeuesTheJobThatItHits) {
  const auto simulation = Must(WithOutages(2, {Holds("a", 0, 2, 100)}, "30,40,1,failure").Open());
  Step(*simulation);
  EXPECT_EQ(Describe(Step(*simulation, {Start(0, 0, 1)})), "30: down 1, requeued 0");
  EXPECT_BAD_INPUT(TryStep(*simulation, {Start(0, 0, 1)}), "the nodes 1 are down");
  EXPECT_EQ(Describe(Step(*simulation)), "40: up 1");
  EXPECT_EQ(Describe(Step(*simulation, {Start(0, 0, 1)})), "140: ended 0, finished");
}

TEST(Outages, SpareAJobThatOnlyRoundingKeepsUntilTheirStart) {
  const TestScenario scenario =
      WithOutages(1, {Holds("a", 0.1, 1, 0.2, R"("walltime": 0.2)")}, "0.3,9,0,maintenance");
  EXPECT_THAT(Finishes(scenario), ElementsAre(0.3));
}

TEST(Outages, TakeUnixTimesAndTimesWithUnitsOnALogThatCountsFromItsStart) {
  TestScenario scenario = WithOutages(1, {}, "1700000000,1700000060,0,drain\n1m,2 min,0,drain");
  scenario.files[scenario.spec.workload] = "; UnixStartTime: 1700000000\n" + SwfLog({{5, 10}});
  EXPECT_THAT(Finishes(scenario), ElementsAre(130));
}

TEST(Outages, AJobFailsAfterItsLastRequeue) {
  TestScenario scenario =
      WithOutages(1, {Holds("a", 0, 1, 100)}, "10,20,0,failure\n30,40,all,failure");
  scenario.spec.failures.max_requeues = 1;
  const Row row = RunPolicy(scenario).Table().at(0);
  EXPECT_EQ(row.Text("final_state"), "COMPLETED_FAILED");
  EXPECT_EQ(row["finish_time"], 30);
}

TEST(Outages, AJobGoesOnFromItsLastCheckpoint) {
  TestScenario scenario = WithOutages(
      3,
      {Holds("log", 0, 1, 100), Rigid(0, 1, App(PhaseOf(Idle(10), 10, R"("checkpoint": true)"))),
       Rigid(0, 1, Sleeps(10, 10))},
      "35,40,all,failure");
  scenario.spec.failures.checkpoint_every = 20;
  EXPECT_THAT(Finishes(scenario), ElementsAre(120, 110, 140));
}

TEST(Outages, ADrainLetsJobsRunOn) {
  EXPECT_THAT(
      Finishes(WithOutages(1, {Holds("a", 0, 1, 10), Holds("b", 1, 1, 10)}, "5,50,0,drain")),
      ElementsAre(10, 60));
}

TEST(Outages, OnlyShortJobsStartBeforeMaintenance) {
  const TestScenario scenario = WithOutages(
      1,
      {Holds("long", 0, 1, 80, R"("walltime": 80)"), Holds("short", 1, 1, 9, R"("walltime": 20)")},
      "50,60,all,maintenance");
  for (const char* policy : {"easy", "conservative"})
    EXPECT_THAT(Finishes(scenario, policy), ElementsAre(140, 10));
}

TEST(Outages, RandomFailuresFollowTheirRateAndTheSeed) {
  TestScenario scenario = OnFlatMachine(10, JobList({Holds("a", 0, 10, 1e6)}));
  scenario.spec.failures = {.mtbf = 1e4, .mttr = 1, .max_requeues = 10000, .checkpoint_every = 1};
  const Results results = RunPolicy(scenario);
  EXPECT_NEAR(results.summary.requeues, 1000, 100);
  EXPECT_EQ(RunPolicy(scenario).files, results.files);
  scenario.spec.episode.seed = 1;
  EXPECT_NE(RunPolicy(scenario).summary, results.summary);
}

TEST(Outages, TheTableIsReadAsPeopleSaveIt) {
  TestScenario scenario = WithOutages(2, {Holds("a", 0, 2, 100)}, "");
  scenario.files["outages"] =
      "\xEF\xBB\xBFPlanned work\r\n\r\nKind;Nodes;Start;End\r\nFAILURE;0,1;30;1970-01-01 "
      "00:01\r\n;;;\r\n";
  EXPECT_THAT(Finishes(scenario), ElementsAre(160));
  EXPECT_BAD_INPUT(WithOutages(2, {}, "01/02/2024,,0,drain").Open(), "day/month or month/day");
  EXPECT_BAD_INPUT(WithOutages(2, {}, "1,2,2,drain").Open(), "outages:2: nodes");
}

TEST(Dependencies, HoldAJobUntilTheOthersHaveEnded) {
  const TestScenario scenario = OnFlatMachine(
      4, JobList({Holds("b", 0, 1, 1, R"("dependencies": ["a"])"), Holds("a", 5, 1, 10)}));
  EXPECT_THAT(Finishes(scenario), ElementsAre(16, 15));
  const auto simulation = Must(scenario.Open());
  Step(*simulation);
  EXPECT_BAD_INPUT(TryStep(*simulation, {Start(0, 0, 0)}), "depends on");
  EXPECT_BAD_INPUT(
      OnFlatMachine(1, JobList({Holds("a", 0, 1, 1, R"("dependencies": ["a"])")})).Open(), "cycle");
}

TEST(Cores, JobsOnOneHostShareItsLink) {
  const std::string reader =
      Rigid(0, 1, App(PhaseOf(R"({"type": "pfs_read", "bytes": 125e9, "pattern": "uniform"})")));
  TestScenario scenario = OnFlatMachine(2, JobList({reader, reader, reader}));
  scenario.spec.machine = {.cores = 2, .allocate = Allocate::kCores};
  EXPECT_THAT(Finishes(scenario),
              ElementsAre(DoubleNear(20, 1e-3), DoubleNear(20, 1e-3), DoubleNear(10, 1e-3)));
}

}  // namespace
}  // namespace batchloop
