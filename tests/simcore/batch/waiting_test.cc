// Why a job waits, and how its user ends that by cancelling it.

#include "tests/support/unequal_nodes.h"

namespace batchloop {
namespace {

BuiltScenario OnTwoNodes(const std::vector<SubmitJob>& jobs,
                         Allocate allocate = Allocate::kShares) {
  return {MachineOf({{2, {8, 2, 32 * kGiB}}}), allocate, jobs};
}

WaitReason Why(Simulation& simulation, uint32_t job) {
  return Must(simulation.WhyWaiting(JobIndex{job}));
}

TEST(WhyWaiting, NamesTheResourceThatIsShort) {
  const NodeShare most{6, 2, 30 * kGiB};
  const auto simulation =
      OnTwoNodes({Asks(2, most), Asks(1, {3}), Asks(1, {1, 1}), Asks(2, {1, 0, 3 * kGiB}),
                  Asks(1, {}), Asks(2, {2}), AsksFor(1, {.num_cores = 4, .spreads = true})})
          .Begin();
  Decide(*simulation, {StartOn(0, 0, 1, most)});
  EXPECT_EQ(Why(*simulation, 1),
            (WaitReason{WaitCause::kCores,
                        "It needs 1 node with 3 cores. Of 2 eligible, 0 have the cores free."}));
  EXPECT_EQ(Why(*simulation, 2).cause, WaitCause::kGpus);
  EXPECT_EQ(Why(*simulation, 3).cause, WaitCause::kMemory);
  EXPECT_EQ(Why(*simulation, 4).cause, WaitCause::kNodes);
  EXPECT_EQ(Why(*simulation, 5).cause, WaitCause::kScheduler);
  EXPECT_EQ(Why(*simulation, 6).cause, WaitCause::kScheduler);
  EXPECT_BAD_INPUT(simulation->WhyWaiting(JobIndex{0}), "job 0 is running");
  EXPECT_BAD_INPUT(simulation->WhyWaiting(JobIndex{7}), "no job with index 7");
}

TEST(WhyWaiting, SaysCoresWhereItCountsCores) {
  TestScenario scenario = OnFlatMachine(
      2, JobList({R"({"type": "rigid", "submit_time": 0, "run_time": 1, "num_nodes": 9})"}));
  scenario.spec.machine = {4, 0, 0, Allocate::kCores};
  const auto simulation = Must(scenario.Open());
  EXPECT_THAT(simulation->info().warnings, ElementsAre(HasSubstr("it needs 9 cores, and")));
  Step(*simulation);
  EXPECT_EQ(Why(*simulation, 0).text, "It can never run: it needs 9 cores, and the machine has 8.");
}

TEST(WhyWaiting, NamesWhatStandsInTheWayBesidesJobs) {
  SubmitJob follower = Asks(1, {});
  follower.request.dependencies = {"0"};
  BuiltScenario built =
      OnTwoNodes({Asks(2, {}), follower, Asks(3, {}), Asks(1, {9}), Asks(1, {}), Asks(1, {}, 5, 5)},
                 Allocate::kNodes);
  built.scenario.outages = {{OutageKind::kDrain, 0, 50, NodeSet(Nodes(1, 1))}};
  const auto simulation = built.Begin();
  Decide(*simulation, {MakeReservation{{"a", 10, 20, Nodes(0, 0)}}});
  EXPECT_EQ(Why(*simulation, 0), (WaitReason{WaitCause::kOfflineNodes,
                                             "It needs 2 nodes. Of 2 eligible, 1 is in service."}));
  EXPECT_EQ(Why(*simulation, 1).cause, WaitCause::kDependency);
  EXPECT_EQ(Why(*simulation, 2).cause, WaitCause::kUnsuitableMachine);
  EXPECT_EQ(Why(*simulation, 3).text,
            "It can never run: it needs 1 node with 9 cores, and the machine has 0.");
  EXPECT_EQ(Why(*simulation, 4).cause, WaitCause::kReservation);
  Decide(*simulation, {Start(5, 0, 0)});
  EXPECT_EQ(Why(*simulation, 4).cause, WaitCause::kNodes);
}

TEST(WhyWaiting, KnowsSuspendedAndStartingJobs) {
  const NodeShare all{8, 0, 32 * kGiB};
  const auto simulation =
      OnTwoNodes({Asks(1, all), Malleable({1, 2}, {.cores_per_node = {1, 1}})}).Begin();
  Decide(*simulation, {StartOn(0, 0, 0, all)});
  Decide(*simulation, {Suspend(0)});
  EXPECT_EQ(Why(*simulation, 0).text, "It fits, but the scheduler has not resumed it.");
  const auto reserved = Must(simulation->Fork());
  Decide(*reserved, {MakeReservation{{"a", 10, 20, Nodes(0, 0), {{1, {8}}}}}});
  EXPECT_THAT(Why(*reserved, 0).text, HasSubstr("has not moved it to other nodes"));
  Step(*simulation, {StartOn(1, 0, 1, {1})}, 3);
  EXPECT_EQ(Why(*simulation, 0).cause, WaitCause::kCores);
  Decide(*simulation, {ResizeOn(1, 1, 1, {1}), Resume(0)});
  EXPECT_EQ(Why(*simulation, 0).cause, WaitCause::kStarting);
}

TEST(Cancellation, KillsAJobInAnyState) {
  SubmitJob follower = Asks(1, {1});
  follower.request.dependencies = {"0"};
  BuiltScenario built = OnTwoNodes({Malleable({1, 1}, {.cores_per_node = {1, 8}}), Asks(1, {7}),
                                    Asks(1, {1}), Asks(1, {1}), Asks(1, {1}), follower});
  for (uint32_t job = 1; job <= 5; ++job) built.scenario.workload.jobs[job].cancel_after = job + 1;
  const auto simulation = built.Begin();
  Step(*simulation, {StartOn(0, 0, 0, {8}), StartOn(2, 1, 1, {1}), StartOn(3, 1, 1, {1})}, 1);
  Decide(*simulation, {ResizeOn(0, 0, 0, {1}), StartOn(1, 0, 0, {7}), Suspend(3)});
  for (uint32_t job = 1; job <= 5; ++job)
    EXPECT_EQ(Describe(Step(*simulation)), fmt::format("{}: killed {}", job + 1, job));
  EXPECT_EQ(
      Must(simulation->GetState()).counts,
      (Counts{
          .running = 1, .killed = 5, .free_nodes = 1, .allocated_nodes = 1, .allocated_cores = 8}));
}

TEST(Cancellation, FollowsTheSubmissionAndSparesAJobThatIsDone) {
  BuiltScenario built = OnTwoNodes({Asks(1, {}), Asks(1, {}), Asks(1, {}), Asks(1, {})});
  built.scenario.workload.jobs[0].cancel_after = 0;
  built.scenario.workload.jobs[1].cancel_after = 100;
  built.scenario.workload.jobs[2].cancel_after = 900;
  const auto simulation = built.Open();
  EXPECT_EQ(Describe(Step(*simulation)),
            "0: submitted 0, submitted 1, submitted 2, submitted 3, killed 0");
  EXPECT_EQ(VerdictOn(*simulation, {RejectJob{}}), "accepted");
  EXPECT_EQ(Describe(Step(*simulation, {Start(1, 0, 0), Start(2, 1, 1)})), "100: ended 1, ended 2");
  EXPECT_EQ(Describe(Step(*simulation)), "100: stalled");
}

}  // namespace
}  // namespace batchloop
