#include "simcore/batch/batch_system.h"
#include "simcore/engine/fast/fast_engine.h"
#include "tests/support/unequal_nodes.h"

namespace batchloop {
namespace {

constexpr NodeShare kFirst{8, 0, 20 * kGiB};

// Node 2 has a link of half the speed.
BuiltScenario OnThreeNodes(const std::vector<SubmitJob>& jobs,
                           Allocate allocate = Allocate::kShares) {
  const NodeShare has{8, 0, 32 * kGiB};
  return {MachineOf({{2, has}, {.has = has, .link_bytes_per_second = kGiB / 2.0}}), allocate, jobs};
}

// Job 0 runs on node 0 from time 0, and is suspended at 30.
std::unique_ptr<Simulation> SuspendedAt30(const BuiltScenario& built) {
  std::unique_ptr<Simulation> simulation = built.Begin();
  const bool shares = built.scenario.options.machine.allocate == Allocate::kShares;
  Step(*simulation, {shares ? StartOn(0, 0, 0, kFirst) : Start(0, 0, 0)}, 30);
  Decide(*simulation, {Suspend(0)});
  return simulation;
}

TEST(Suspension, FreesTheCoresAndKeepsTheMemoryAlsoOnWholeNodes) {
  for (const Allocate allocate : {Allocate::kShares, Allocate::kNodes}) {
    const auto simulation = SuspendedAt30(OnThreeNodes(
        {Asks(1, kFirst), Asks(1, {8, 0, 13 * kGiB}), Asks(1, {8, 0, 12 * kGiB}, 50)}, allocate));
    const SimulationState state = Must(simulation->GetState());
    EXPECT_EQ(state.counts,
              (Counts{.queued = 2,
                      .free_nodes = 3,
                      .suspended = 1,
                      .allocated_memory = allocate == Allocate::kShares ? 20.0 * kGiB : 0}));
    EXPECT_EQ(state.jobs[0].state, JobState::kSuspended);
    EXPECT_EQ(state.jobs[0].nodes, Nodes(0, 0));
    EXPECT_THAT(VerdictOn(*simulation, {Start(1, 0, 0)}),
                IsRefusal("busy_memory", "13G needed, 12G free"));
    EXPECT_THAT(VerdictOn(*simulation, {Start(2, 0, 0), Resume(0)}), HasSubstr("busy_"));
    EXPECT_EQ(Describe(Step(*simulation, {Start(2, 0, 0)})), "80: ended 2");
    EXPECT_EQ(Describe(Step(*simulation, {Resume(0)})), "150: ended 0");
    EXPECT_EQ(VerdictOn(*simulation, {Start(1, 0, 0)}), "accepted");
  }
}

TEST(Suspension, PausesTheWalltime) {
  const auto simulation = SuspendedAt30(OnThreeNodes({Asks(1, kFirst, 100, 50)}));
  EXPECT_EQ(Describe(Step(*simulation, {}, 500)), "500: stalled");
  EXPECT_EQ(Describe(Step(*simulation, {Resume(0)})), "520: timed out 0, finished");
}

TEST(Suspension, AMoveTakesTheMemoryOverTheSlowestLinkAndNoWalltime) {
  for (const auto& [node, end] : {std::pair{0U, 100}, {1U, 120}, {2U, 140}}) {
    const auto simulation = SuspendedAt30(OnThreeNodes({Asks(1, kFirst, 100, 100)}));
    EXPECT_EQ(Describe(Step(*simulation, {Resume(0, Nodes(node, node))})),
              fmt::format("{}: ended 0, finished", end));
  }
}

TEST(Suspension, AMoveFreesTheOldMemoryAtOnceAndCanItselfBeSuspended) {
  const auto simulation = SuspendedAt30(OnThreeNodes({Asks(1, kFirst), Asks(1, kFirst, 1000)}));
  Step(*simulation, {Resume(0, Nodes(1, 1)), StartOn(1, 0, 0, kFirst)}, 35);
  Step(*simulation, {Suspend(0)}, 100);
  EXPECT_EQ(Describe(Step(*simulation, {Resume(0)})), "185: ended 0");
}

TEST(Suspension, OnlyARunningJobIsSuspendedAndOnlyASuspendedOneResumed) {
  const auto simulation = SuspendedAt30(OnThreeNodes({Asks(1, kFirst), Asks(1, kFirst)}));
  EXPECT_THAT(VerdictOn(*simulation, {Suspend(0)}), IsRefusal("job_state", "is suspended"));
  EXPECT_THAT(VerdictOn(*simulation, {Start(0, 1, 1)}), IsRefusal("job_state", "is suspended"));
  EXPECT_THAT(VerdictOn(*simulation, {Suspend(1)}), IsRefusal("job_state", "is queued"));
  EXPECT_THAT(VerdictOn(*simulation, {Resume(1)}), IsRefusal("job_state", "is queued"));
  EXPECT_THAT(VerdictOn(*simulation, {Resume(0, Nodes(0, 1))}), IsRefusal("size", "1 nodes"));
  EXPECT_THAT(VerdictOn(*simulation, {Resume(0, Nodes(7, 7))}), IsRefusal("bad_nodes", "node 7"));
}

TEST(Suspension, AKillOrARequeueFreesTheMemory) {
  for (const Decision& decision : {Decision{KillJob{}}, Decision{RequeueJob{}}}) {
    const auto simulation = SuspendedAt30(OnThreeNodes({Asks(1, kFirst), Asks(1, kFirst)}));
    const Counts counts = Decide(*simulation, {decision, StartOn(1, 0, 0, kFirst)}).counts;
    EXPECT_EQ(counts.running, 1);
    EXPECT_EQ(counts.suspended, 0);
    EXPECT_EQ(counts.allocated_memory, kFirst.memory);
  }
}

TEST(Suspension, AFailureRequeuesTheJobWithTheCheckpointOfItsWorkSoFar) {
  BuiltScenario built = OnThreeNodes({Asks(1, kFirst)});
  built.scenario.options.failures.checkpoint_every = 20;
  built.scenario.outages = {{OutageKind::kFailure, 95, kNever, NodeSet(Nodes(0, 0))}};
  const auto simulation = SuspendedAt30(built);
  EXPECT_EQ(Describe(Step(*simulation)), "95: down 0, requeued 0");
  EXPECT_EQ(Step(*simulation, {StartOn(0, 1, 1, kFirst)}).time, 175);

  const auto resumed = SuspendedAt30(built);
  Step(*resumed, {}, 80);
  EXPECT_EQ(Describe(Step(*resumed, {Resume(0)})), "95: down 0, requeued 0");
  EXPECT_EQ(Step(*resumed, {StartOn(0, 1, 1, kFirst)}).time, 155);

  built.scenario.options.failures.max_requeues = 0;
  EXPECT_EQ(Describe(Step(*SuspendedAt30(built))), "95: failed 0, down 0, finished");
}

TEST(Suspension, AJobGoesOnInPlaceOnDrainedNodesButMovesToNone) {
  BuiltScenario built = OnThreeNodes({Asks(1, kFirst)});
  built.scenario.outages = {{OutageKind::kDrain, 40, kNever, NodeSet(Nodes(0, 1))}};
  const auto simulation = SuspendedAt30(built);
  Step(*simulation);
  EXPECT_THAT(VerdictOn(*simulation, {Resume(0, Nodes(1, 1))}),
              IsRefusal("offline_nodes", "drained"));
  EXPECT_EQ(Step(*simulation, {Resume(0)}).time, 110);
}

TEST(Suspension, AResumptionWaitsForAShrinkWithItsMemoryHeld) {
  const auto simulation =
      SuspendedAt30(OnThreeNodes({Asks(1, kFirst), Malleable({1, 2}, {.cores_per_node = {1, 1}})}));
  Step(*simulation, {StartOn(1, 0, 1, {1})}, 33);
  const Counts counts = Decide(*simulation, {ResizeOn(1, 1, 1, {1}), Resume(0)}).counts;
  EXPECT_EQ(counts.running, 1);
  EXPECT_EQ(counts.allocated_memory, kFirst.memory);
  EXPECT_EQ(Describe(Step(*simulation)), "40: resized 1 to 1, started 0, point 1");
}

TEST(Suspension, AMoveThatWaitsForItsNodesPassesTheAudit) {
  const auto simulation =
      SuspendedAt30(OnThreeNodes({Asks(1, kFirst), Malleable({1, 2}, {.cores_per_node = {1, 1}})}));
  Step(*simulation, {StartOn(1, 1, 2, {1})}, 33);
  EXPECT_EQ(Describe(Step(*simulation, {ResizeOn(1, 2, 2, {1}), Resume(0, Nodes(1, 1))})),
            "40: resized 1 to 2, started 0, point 1");
  EXPECT_EQ(Describe(Step(*simulation, {KillJob{JobIndex{1}}})), "40: killed 1");
  EXPECT_EQ(Describe(Step(*simulation)), "130: ended 0, finished");
  EXPECT_THAT(Violations(ResultsOf(*simulation)), IsEmpty());
}

TEST(Suspension, DropsAPendingResizeUnlessItsMemoryIsPromisedToAnother) {
  const NodeShare each{1, 0, 20 * kGiB};
  const auto simulation =
      OnThreeNodes({Malleable({1, 2}, {.memory_per_node = each.memory}), Asks(1, each)}).Begin();
  Step(*simulation, {StartOn(0, 0, 1, each)}, 3);
  Decide(*simulation, {ResizeOn(0, 0, 0, each)});
  EXPECT_THAT(VerdictOn(*simulation, {StartOn(1, 1, 1, each), Suspend(0)}),
              IsRefusal("busy_memory", "node 1"));
  Step(*simulation, {Suspend(0)}, 50);
  EXPECT_THAT(VerdictOn(*simulation, {Resume(0), ResizeOn(0, 0, 0, each)}),
              IsRefusal("job_state", "about to resume"));
  EXPECT_EQ(Describe(Step(*simulation, {Resume(0)})), "57: point 0");
}

TEST(Suspension, AJobAtASchedulingPointIsThereAgainWhenItGoesOn) {
  const auto simulation = OnThreeNodes({Malleable({1, 2}, {})}).Begin();
  EXPECT_EQ(Describe(Step(*simulation, {Start(0, 0, 0)})), "10: point 0");
  Step(*simulation, {Suspend(0), SetArguments{JobIndex{0}, {{"x", 1}}}, ThrottleJob{{}, 0.5}}, 50);
  EXPECT_EQ(Describe(Step(*simulation, {Resume(0)})), "50: point 0");
  EXPECT_EQ(Describe(Step(*simulation)), "60: point 0");
}

TEST(Suspension, FreesThePortsWhichAreRewiredBeforeTheJobGoesOn) {
  const auto simulation =
      Must(OnGenerated(R"("topology": "reconfigurable_dragonfly", "groups": 2, "nodes_per_group": 2,
                          "ports_per_group": 2, "rewiring_delay": 5)",
                       JobList({Holds("a", 0, 2, 100), Holds("b", 0, 2, 10)}))
               .Open());
  const LinkLayout links = {{0, 1, 2}};
  const StartJob first{.job = JobIndex{0}, .nodes = Nodes(1, 2), .links = links};
  const StartJob second{.job = JobIndex{1}, .nodes = {{0, 1}, {3, 4}}, .links = links};
  Step(*simulation);
  EXPECT_EQ(Describe(Step(*simulation, {first})), "5: started 0");
  EXPECT_EQ(Describe(Step(*simulation, {Suspend(0), second})), "10: started 1");
  const ResumeJob resume{.job = JobIndex{0}, .links = links};
  EXPECT_THAT(VerdictOn(*simulation, {resume}), IsRefusal("busy_ports", "job 1"));
  EXPECT_EQ(Describe(Step(*simulation)), "20: ended 1");
  EXPECT_EQ(Describe(Step(*simulation, {resume})), "25: started 0");
  EXPECT_EQ(Describe(Step(*simulation)), "125: ended 0, finished");
}

TEST(Suspension, ADelayedOneTakesEffectLateAndLapsesIfTheJobHasEnded) {
  const auto simulation = OnThreeNodes({Asks(1, {1}), Asks(1, {1}, 5)}).Begin();
  const StepReply reply = Step(*simulation, {StartOn(0, 0, 0, {1}), StartOn(1, 0, 0, {1})}, 1);
  EXPECT_EQ(reply.counts.running, 2);
  EXPECT_THAT(Step(*simulation, {TakeTime{9}, Suspend(0), Suspend(1)}).lapsed_decisions,
              ElementsAre(2));
  EXPECT_EQ(Describe(Step(*simulation, {TakeTime{7}, Resume(0)})), "107: ended 0, finished");
}

TEST(Suspension, TheHistoryHasItsSpanAndThePeriodsAroundIt) {
  const BuiltScenario built = OnThreeNodes({Asks(1, kFirst)});
  const auto scenario = std::make_shared<const Scenario>(built.scenario);
  BatchSystem batch(scenario, scenario->workload.jobs, built.machine,
                    std::make_unique<FastEngine>(built.machine), 0, {}, nullptr);
  const auto step = [&batch](const std::vector<Decision>& decisions, double until) {
    StepReply reply;
    Must(batch.Begin(decisions, until));
    Must(batch.Continue({[] { return false; }}, reply));
  };
  step({}, kNever);
  step({StartOn(0, 0, 0, kFirst)}, 30);
  step({Suspend(0)}, 50);
  step({Resume(0, Nodes(1, 1))}, kNever);

  const History& history = batch.history();
  std::vector<std::string> lines;
  for (const auto& [index, share, nodes] : history.shares) {
    const Period& period = history.periods.at(index);
    lines.push_back(fmt::format("{} to {} on {}: {}", period.start, period.end,
                                ToString(nodes.ranges()), Describe(share)));
  }
  for (const SuspendedSpan& span : history.suspensions) {
    lines.push_back(fmt::format("{} to {} on {}: {}", span.start, span.end,
                                ToString(span.nodes.ranges()), Describe(span.kept.at(0).share)));
  }
  EXPECT_THAT(lines, ElementsAre("0 to 30 on 0: 8 cores and 20G of memory",
                                 "50 to 140 on 1: 8 cores and 20G of memory",
                                 "30 to 50 on 0: 20G of memory"));
  EXPECT_EQ(history.jobs[0].start, 0);
  EXPECT_EQ(history.jobs[0].suspended_seconds, 40);
}

}  // namespace
}  // namespace batchloop
