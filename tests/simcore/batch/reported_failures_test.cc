// What users have reported against other simulators. The reports about power are in power_test.cc,
// those about converters in sacct_reader_test.cc, and resuming is in recovery_test.cc.

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::unique_ptr<Simulation> Submitted(uint32_t nodes, const std::vector<std::string>& jobs) {
  std::unique_ptr<Simulation> simulation = Must(OnFlatMachine(nodes, JobList(jobs)).Open());
  Step(*simulation);
  return simulation;
}

TEST(Reported, RejectingEveryJobEndsTheRunCleanly) {
  const auto simulation = Submitted(1, {Holds("a", 0, 1, 1), Holds("b", 0, 1, 1)});
  EXPECT_EQ(Describe(Step(*simulation, {RejectJob{JobIndex{0}}, RejectJob{JobIndex{1}}})),
            "0: rejected 0, rejected 1, finished");
  EXPECT_EQ(ResultsOf(*simulation).summary.rejected, 2U);
}

TEST(Reported, KillWorksInEveryStateAndBeforeAResubmission) {
  const auto simulation =
      Submitted(2, {Holds("ends", 0, 1, 5), Holds("runs", 0, 1, 9), Holds("waits", 0, 1, 1)});
  EXPECT_EQ(Describe(Step(*simulation, {Start(0, 0, 0), Start(1, 1, 1)})), "5: ended 0");
  const SubmitJob again{{.id = "runs", .nodes = {2, 2}}, "", 9};
  EXPECT_EQ(Describe(Step(*simulation, {KillJob{JobIndex{0}}, KillJob{JobIndex{1}},
                                        KillJob{JobIndex{2}}, again})),
            "5: killed 1, killed 2, submitted 3");
  EXPECT_EQ(Describe(Step(*simulation, {Start(3, 0, 1)})), "14: ended 3, finished");
}

TEST(Reported, TheEventsOfAnInstantComeInOneReply) {
  const auto simulation =
      Submitted(2, {Holds("a", 0, 1, 5), Rigid(0, 1, Sleeps(1, 5)), Holds("c", 5, 1, 1)});
  EXPECT_EQ(Describe(Step(*simulation, {Start(0, 0, 0), Start(1, 1, 1), WakeAt{5}})),
            "5: ended 0, ended 1, submitted 2, wake-up");
}

TEST(Reported, AStartAtAFinishIsNoDoubleUse) {
  const Results results = RunPolicy(OnFlatMachine(1, SwfLog({{0, 5}, {0, 5}})));
  EXPECT_EQ(results.summary.utilization, 1);
  EXPECT_THAT(Violations(results), IsEmpty());
}

TEST(Reported, ZeroWorkIsOrdinary) {
  const std::string workload = R"({"nb_res": 2, "jobs": [
      {"id": 1, "subtime": 0, "res": 2, "profile": "half"}, {"id": 2, "subtime": 0, "res": 2, "profile": "none"},
      {"id": 3, "subtime": 0, "res": 2, "profile": "instant"}],
    "profiles": {"half": {"type": "parallel", "cpu": [0, 3e12], "com": [0, 0, 0, 0]},
      "none": {"type": "parallel_homogeneous", "cpu": 0, "com": 0}, "instant": {"type": "delay", "delay": 0}}})";
  const Results results = RunPolicy(OnFlatMachine(2, workload));
  EXPECT_THAT(Column(results.Table(), "execution_time"), ElementsAre(3, 0, 0));
  EXPECT_EQ(results.summary.completed, 3U);
}

}  // namespace
}  // namespace batchloop
