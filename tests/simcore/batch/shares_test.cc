#include "tests/support/unequal_nodes.h"

namespace batchloop {
namespace {

// Nodes 0 and 1 are plain, and node 2 has GPUs.
std::shared_ptr<const Machine> SmallSite(std::vector<Partition> partitions = {}) {
  return MachineOf({{2, {8, 0, 32 * kGiB}, "", {"eth"}}, {1, {16, 4, 64 * kGiB}, "a100", {"ib"}}},
                   std::move(partitions));
}

std::unique_ptr<Simulation> StartSharing(const std::vector<SubmitJob>& jobs) {
  return BuiltScenario(SmallSite(), Allocate::kShares, jobs).Begin();
}

std::vector<uint32_t> EligibilityIds(const StepReply& reply) {
  std::vector<uint32_t> ids;
  for (const Event& event : reply.events) {
    const auto& eligibility = std::get<JobSubmitted>(event.what).eligibility;
    ids.push_back(eligibility ? eligibility->id : 0);
  }
  return ids;
}

TEST(Eligibilities, EqualOnesShareAnIdAndThePlainCaseHasNone) {
  const std::vector<SubmitJob> jobs = {Asks(1, {}),
                                       Asks(1, {2}),
                                       Asks(1, {1, 1}),
                                       AsksFor(1, {.num_cores = 2}),
                                       Asks(1, {.memory = kGiB}),
                                       Asks(1, {2})};
  const auto shared = BuiltScenario(SmallSite(), Allocate::kShares, jobs).Open();
  EXPECT_THAT(EligibilityIds(Step(*shared)), ElementsAre(0, 1, 2, 1, 3, 1));
  EXPECT_EQ(Must(shared->GetState()).jobs[2].eligibility->nodes, NodeSet(Nodes(2, 2)));
  const auto whole = BuiltScenario(SmallSite(), Allocate::kNodes, jobs).Open();
  EXPECT_THAT(EligibilityIds(Step(*whole)), ElementsAre(0, 0, 1, 0, 2, 0));
}

TEST(Eligibilities, FollowTheWalltimeAndTheApplication) {
  const Partition all{"all", NodeSet(Nodes(0, 2)), true, false, 500};
  SubmitJob many_ranks = Asks(1, {});
  many_ranks.application = App(PhaseOf(Idle(1)), R"("ranks_per_node": 12)");
  const auto simulation =
      BuiltScenario(SmallSite({all}), Allocate::kNodes,
                    {Asks(1, {}, 1, 500), Asks(1, {}, 1, 501), Asks(1, {}, 1, 900), many_ranks})
          .Open();
  EXPECT_THAT(EligibilityIds(Step(*simulation)), ElementsAre(0, 1, 1, 2));
  EXPECT_EQ(Must(simulation->GetState()).jobs[3].eligibility->nodes, NodeSet(Nodes(2, 2)));
  EXPECT_THAT(VerdictOn(*simulation, {Start(1, 0, 0)}), IsRefusal("hardware", "limit is 500 s"));
}

TEST(Eligibilities, AJobThatASchedulerSubmitsIsFittedToTheMachine) {
  const auto simulation = StartSharing({Asks(1, {})});
  const StepReply reply = Decide(*simulation, {AsksFor(1, {.num_cores = 12, .spreads = true})});
  EXPECT_EQ(std::get<JobSubmitted>(reply.events.at(0).what).eligibility->shares,
            (NodeShares{{2, {6}}}));
}

TEST(Shares, AJobIsSpreadOverNoMoreNodesThanItsPartitionAllows) {
  const Partition all{
      .name = "all", .nodes = NodeSet(Nodes(0, 2)), .is_default = true, .max_nodes = 2};
  const auto simulation = BuiltScenario(SmallSite({all}), Allocate::kShares,
                                        {AsksFor(1, {.num_cores = 6, .spreads = true})})
                              .Begin();
  EXPECT_EQ(VerdictOn(*simulation, {StartOn(0, 0, 1, {3})}), "accepted");
  EXPECT_THAT(VerdictOn(*simulation, {StartOn(0, 0, 2, {2})}),
              IsRefusal("size", "expected 1 to 2 nodes, found 3"));
}

TEST(WholeNodes, AStartOnANodeThatDoesNotSuitTheJobIsRefused) {
  SubmitJob in_partition = Asks(1, {});
  in_partition.request.partition = "gpu";
  const auto simulation =
      BuiltScenario(SmallSite({{"gpu", NodeSet(Nodes(2, 2))}}), Allocate::kNodes,
                    {Asks(1, {9}), Asks(1, {.memory = 33 * kGiB}), AsksFor(1, {.features = "ib"}),
                     in_partition, AsksFor(1, {.num_gpus = 1, .gpu_type = "v100"})})
          .Begin();
  uint32_t job = 0;
  for (const char* lack : {"has 8 cores, not 9", "has 32G of memory, not 33G",
                           R"(lacks the features "ib")", R"(is not in the partition "gpu")"}) {
    EXPECT_THAT(VerdictOn(*simulation, {Start(job, 1, 1)}),
                IsRefusal("hardware", std::string("node 1 (node1) ") + lack));
    EXPECT_EQ(VerdictOn(*simulation, {Start(job++, 2, 2)}), "accepted");
  }
  EXPECT_THAT(VerdictOn(*simulation, {Start(4, 2, 2)}), IsRefusal("hardware", "type \"v100\""));
  EXPECT_THAT(VerdictOn(*simulation, {StartOn(0, 2, 2, {9})}),
              IsRefusal("bad_shares", "--allocate shares"));
}

TEST(Shares, FourJobsOfOneGpuRunAtOnceOnHalfOfOneNode) {
  const NodeShare each{2, 1, 8 * kGiB};
  const auto simulation =
      BuiltScenario(SmallSite(), Allocate::kShares, std::vector(4, Asks(1, each))).Begin();
  EXPECT_EQ(Decide(*simulation, {StartOn(0, 2, 2, each), StartOn(1, 2, 2, each),
                                 StartOn(2, 2, 2, each), StartOn(3, 2, 2, each)})
                .counts,
            (Counts{.running = 4,
                    .free_nodes = 2,
                    .allocated_nodes = 1,
                    .allocated_cores = 8,
                    .allocated_gpus = 4,
                    .allocated_memory = 32.0 * kGiB}));
  const StepReply reply = Step(*simulation);
  EXPECT_EQ(reply.time, 100);
  EXPECT_EQ(reply.counts, (Counts{.completed = 4, .free_nodes = 3}));
  EXPECT_DOUBLE_EQ(simulation->Utilization(), 0.5 / 3);
}

TEST(Shares, ARefusalNamesTheNodeAndTheResourceThatIsShort) {
  const NodeShare large{10, 3, 40 * kGiB};
  const auto simulation = StartSharing(
      {Asks(1, large), Asks(1, {7}), Asks(1, {1, 2}), Asks(1, {1, 0, 25 * kGiB}), Asks(1, {})});
  const auto expect_refusals = [&](const Decision& first) {
    EXPECT_THAT(VerdictOn(*simulation, {first, StartOn(1, 2, 2, {7})}),
                IsRefusal("busy_cores", "node 2 (node2) is short of cores: 7 needed, 6 free"));
    EXPECT_THAT(VerdictOn(*simulation, {first, StartOn(2, 2, 2, {1, 2})}),
                IsRefusal("busy_gpus", "short of GPUs: 2 needed, 1 free"));
    EXPECT_THAT(VerdictOn(*simulation, {first, StartOn(3, 2, 2, {1, 0, 25 * kGiB})}),
                IsRefusal("busy_memory", "short of memory: 25G needed, 24G free"));
    EXPECT_THAT(VerdictOn(*simulation, {first, Start(4, 2, 2)}), IsRefusal("busy_nodes", "node 2"));
    EXPECT_EQ(VerdictOn(*simulation, {first, KillJob{}, Start(4, 2, 2)}), "accepted");
  };
  expect_refusals(StartOn(0, 2, 2, large));
  Decide(*simulation, {StartOn(0, 2, 2, large)});
  expect_refusals(WakeAt{5});
}

TEST(Shares, AStartWithoutThemGetsWholeNodes) {
  const auto simulation = StartSharing({Asks(1, {2, 1, kGiB}), Asks(1, {1}), Asks(1, {})});
  const Counts counts = Decide(*simulation, {Start(0, 2, 2), Start(2, 0, 0)}).counts;
  EXPECT_EQ(counts.allocated_cores, 2 + 8);
  EXPECT_EQ(counts.allocated_gpus, 1);
  EXPECT_THAT(VerdictOn(*simulation, {StartOn(1, 2, 2, {1})}), IsRefusal("busy_cores", "0 free"));
}

TEST(Shares, MustBeWhatTheJobAsksFor) {
  const auto simulation =
      StartSharing({AsksFor(2, {.num_cores = 5, .memory_per_core = kGiB}), Asks(1, {2, 1}),
                    AsksFor(1, {.num_cores = 2, .exclusive = true}),
                    AsksFor(1, {.num_cores = 2, .spreads = true}),
                    Malleable({2, 2}, {.cores_per_node = {1, 4}})});
  const auto start = [&](uint32_t job, NodeList nodes, NodeShares shares) {
    return VerdictOn(
        *simulation,
        {StartJob{.job = JobIndex{job}, .nodes = std::move(nodes), .shares = std::move(shares)}});
  };
  const auto bad = [](const char* text) { return IsRefusal("bad_shares", text); };
  const auto cores = [](uint32_t count) { return NodeShare{count, 0, count * kGiB}; };
  EXPECT_EQ(start(0, Nodes(0, 1), {{1, cores(1)}, {1, cores(4)}}), "accepted");
  EXPECT_THAT(start(0, Nodes(0, 1), {{2, cores(3)}}), bad("5 cores in all, found 6"));
  EXPECT_THAT(start(0, Nodes(0, 1), {{1, cores(5)}, {1, cores(0)}}), bad("a core or more"));
  EXPECT_THAT(start(0, Nodes(0, 1), {{1, cores(5)}}), bad("shares for 2 nodes"));
  EXPECT_THAT(start(0, Nodes(0, 1), {{1, cores(1)}, {1, {4, 0, kGiB}}}), bad("at least 4G"));
  EXPECT_THAT(start(1, Nodes(2, 2), {{1, {3, 1}}}), bad("2 cores on each node, found 3"));
  EXPECT_THAT(start(1, Nodes(2, 2), {{1, {2, 0}}}), bad("1 GPUs on each node, found 0"));
  EXPECT_THAT(start(1, Nodes(2, 2), {{1, {2, 1, UINT64_MAX}}}), bad("at most"));
  EXPECT_THAT(start(2, Nodes(0, 0), {{1, {2}}}), bad("the job gets whole nodes"));
  EXPECT_EQ(start(3, Nodes(0, 1), {{2, {1}}}), "accepted");
  EXPECT_THAT(start(3, Nodes(0, 2), {{3, {1}}}), IsRefusal("size", "expected 1 to 2 nodes"));
  EXPECT_THAT(start(4, Nodes(0, 1), {{1, {2}}, {1, {1}}}), bad("the same share of each node"));
}

TEST(Shares, AStartWaitsForTheCoresThatAShrinkFreesOnTheSameNode) {
  const auto simulation = StartSharing(
      {Malleable({1, 1}, {.cores_per_node = {2, 12}}, {0, 4}), Asks(1, {10, 2}, 5), Asks(1, {4})});
  Step(*simulation, {StartOn(0, 2, 2, {12, 4})}, 3);
  EXPECT_THAT(VerdictOn(*simulation, {Resize(0, 2, 2)}),
              IsRefusal("bad_shares", "expected shares"));
  const Counts counts = Decide(*simulation, {ResizeOn(0, 2, 2, {2, 1}), StartOn(1, 2, 2, {10, 2}),
                                             StartOn(2, 2, 2, {4})})
                            .counts;
  EXPECT_EQ(counts.running, 2);
  EXPECT_EQ(Must(simulation->GetState()).jobs[0].pending_shares, (NodeShares{{1, {2, 1}}}));
  EXPECT_THAT(VerdictOn(*simulation, {ResizeOn(0, 2, 2, {12, 4})}),
              IsRefusal("busy_cores", "12 needed, 2 free"));
  const StepReply reply = Step(*simulation);
  EXPECT_EQ(Describe(reply), "10: resized 0 to 2, started 1, point 0");
  EXPECT_EQ(reply.events[0].what,
            (decltype(Event::what){JobResized{JobIndex{0}, Nodes(2, 2), 1, {{1, {2, 1}}}}}));
  EXPECT_EQ(reply.counts.allocated_cores, 16);
}

TEST(Shares, ANodeIsReservedUntilItsFirstJobComesAndBusyUntilItsLastOneLeaves) {
  const auto simulation = StartSharing({Malleable({1, 1}, {.cores_per_node = {2, 2}})});
  Step(*simulation, {StartOn(0, 0, 0, {2})}, 3);
  const auto nodes = [](const StepReply& reply) {
    return std::vector{reply.counts.allocated_nodes, reply.counts.reserved_nodes,
                       reply.counts.free_nodes};
  };
  EXPECT_THAT(nodes(Decide(*simulation, {ResizeOn(0, 1, 1, {2})})), ElementsAre(1, 1, 1));
  EXPECT_EQ(Must(simulation->GetState()).free_nodes, NodeSet(Nodes(2, 2)));
  EXPECT_THAT(nodes(Step(*simulation)), ElementsAre(1, 0, 2));
}

TEST(Shares, AFailureHitsAllJobsOnTheNode) {
  BuiltScenario built(SmallSite(), Allocate::kShares, std::vector(3, Asks(1, {2})));
  built.scenario.outages = {{OutageKind::kFailure, 30, 40, NodeSet(Nodes(0, 0))}};
  const StepReply reply =
      Step(*built.Begin(), {StartOn(0, 0, 0, {2}), StartOn(1, 1, 1, {2}), StartOn(2, 0, 0, {2})});
  EXPECT_EQ(Describe(reply), "30: down 0, requeued 0, requeued 2");
  EXPECT_EQ(reply.counts.offline_nodes, 1);
  EXPECT_EQ(reply.counts.allocated_cores, 2);
}

TEST(Shares, ANodeSleepsOnlyWithoutJobsAndAStartWaitsUntilItIsAwake) {
  const PowerProfile power{{{PowerRole::kComputing, 1e12},
                            {.role = PowerRole::kSleep, .going_off = 2, .going_on = 2},
                            {PowerRole::kTransition, 0.1}}};
  const auto simulation = BuiltScenario(MachineOf({{.count = 2, .has = {8}, .power = power}}),
                                        Allocate::kShares, std::vector(2, Asks(1, {2})))
                              .Begin();
  const auto sleep = [](uint32_t node) { return SetPowerState{Nodes(node, node), 1}; };
  EXPECT_THAT(VerdictOn(*simulation, {StartOn(0, 0, 0, {2}), sleep(0)}),
              IsRefusal("busy_nodes", "no job"));
  EXPECT_EQ(Step(*simulation, {StartOn(0, 0, 0, {2}), sleep(1)}).time, 10);
  EXPECT_THAT(VerdictOn(*simulation, {sleep(0)}), IsRefusal("busy_nodes", "no job"));
  EXPECT_EQ(Describe(Step(*simulation, {SetPowerState{Nodes(1, 1), 0}, StartOn(1, 1, 1, {2})})),
            "20: 1 in state 0, started 1");
  Decide(*simulation, {Suspend(0)});
  EXPECT_THAT(VerdictOn(*simulation, {sleep(0)}), IsRefusal("busy_nodes", "a suspended job"));
  EXPECT_EQ(VerdictOn(*simulation, {KillJob{}, sleep(0)}), "accepted");
}

TEST(Shares, CannotBeOversubscribed) {
  TestScenario scenario = OnFlatMachine(2, SwfLog({{0, 10, 1}}));
  scenario.spec.machine.allocate = Allocate::kShares;
  EXPECT_BAD_INPUT(scenario.Configure(R"("allow_oversubscription": true)").Open(),
                   "cannot allow oversubscription");
}

}  // namespace
}  // namespace batchloop
