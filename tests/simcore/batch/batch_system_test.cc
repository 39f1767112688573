#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::unique_ptr<Simulation> OnFourNodes(const std::vector<std::string>& jobs,
                                        const std::string& settings = "") {
  return Must(OnFlatMachine(4, JobList(jobs)).Configure(settings).Open());
}

TEST(Step, ReportsTheEventsOfAnInstantInOrder) {
  const auto run = OnFourNodes({Flexible("malleable", 0, {1, 2}, Sleeps(10, 2)),
                                Rigid(0, 1, Sleeps(10)), Rigid(10, 1, Sleeps(1))});
  EXPECT_EQ(Describe(Step(*run)), "0: submitted 0, submitted 1");
  EXPECT_EQ(Describe(Step(*run, {Start(0, 0, 0), Start(1, 1, 1), WakeAt{10}})),
            "10: ended 1, point 0, submitted 2, wake-up");
}

TEST(Step, ReportsWhatADecisionCausesInAFurtherReply) {
  const auto run = OnFourNodes({Rigid(5, 1, Sleeps(0))});
  EXPECT_EQ(Describe(Step(*run)), "5: submitted 0");
  EXPECT_EQ(Describe(Step(*run, {Start(0, 0, 0)})), "5: ended 0, finished");
}

TEST(Step, StopsAtAGivenTime) {
  const auto run = OnFourNodes({Rigid(0, 1, Sleeps(10))});
  Step(*run);
  EXPECT_EQ(Describe(Step(*run, {Start(0, 0, 0)}, 2.5)), "2.5: ");
  EXPECT_BAD_INPUT(TryStep(*run, {}, 2), "until: expected a time from now");
  EXPECT_EQ(Describe(Step(*run, {}, 50)), "10: ended 0, finished");
}

TEST(Step, SaysWhenTheRunIsStalledAndGoesOnAfterADecision) {
  const auto run = OnFourNodes({Rigid(0, 1, Sleeps(10))});
  Step(*run);
  EXPECT_EQ(Describe(Step(*run)), "0: stalled");
  EXPECT_EQ(Describe(Step(*run, {Start(0, 0, 0)})), "10: ended 0, finished");
}

TEST(Step, PeriodicCallsFallAtMultiplesAndDoNotHideAStall) {
  const auto run = OnFourNodes({Rigid(70, 1, Sleeps(10))}, R"("scheduling_interval": 60)");
  Step(*run);
  EXPECT_EQ(Describe(Step(*run)), "120: tick");
  EXPECT_EQ(Describe(Step(*run)), "180: tick, stalled");
}

TEST(Step, UnsubscribedEventsComeWithTheNextReply) {
  const auto run = OnFourNodes({Rigid(0, 1, Sleeps(10)), Rigid(4, 1, Sleeps(10))});
  Step(*run);
  const StepReply reply = Step(*run, {Start(0, 0, 0), Subscribe{{.submissions = false}}});
  ASSERT_EQ(Describe(reply), "10: submitted 1, ended 0");
  EXPECT_FALSE(reply.events[0].trigger);
  EXPECT_EQ(reply.events[0].time, 4);
}

TEST(Step, ShowsTheFutureOnlyOnRequest) {
  const auto run = OnFourNodes({Rigid(0, 1, Sleeps(10))});
  EXPECT_FALSE(Step(*run).next_event_time.has_value());
  EXPECT_EQ(Step(*run, {Start(0, 0, 0), Subscribe{{.next_event_time = true}}}, 0).next_event_time,
            10);
}

TEST(Resize, ReservesNodesUntilTheNextSchedulingPoint) {
  const auto run = OnFourNodes({Flexible("malleable", 0, {1, 4}, Sleeps(10, 5))});
  Step(*run);
  Step(*run, {Start(0, 0, 0), Subscribe{{.scheduling_points = false}}}, 25);
  const Counts waiting = Step(*run, {Resize(0, 0, 2)}, 26).counts;
  EXPECT_EQ(waiting.reserved_nodes, 2U);
  EXPECT_EQ(waiting.free_nodes, 1U);
  EXPECT_EQ(Describe(Step(*run)), "30: resized 0 to 0-2");
  Step(*run);
  const auto periods = ResultsOf(*run).Table(kAllocationsFile);
  EXPECT_THAT(Column(periods, "finish_time"), ElementsAre(30, 50));
  EXPECT_THAT(Column(periods, "number_of_resources"), ElementsAre(1, 3));
}

TEST(Resize, AStartOnNodesThatAShrinkFreesWaitsForThem) {
  const auto run =
      OnFourNodes({Flexible("malleable", 0, {1, 4}, Sleeps(10, 5)), Rigid(3, 2, Sleeps(1))});
  Step(*run);
  Step(*run, {Start(0, 0, 3)});
  EXPECT_EQ(Describe(Step(*run, {Resize(0, 0, 1), Start(1, 2, 3)})),
            "10: resized 0 to 0-1, started 1, point 0");
  EXPECT_EQ(Describe(Step(*run)), "11: ended 1");
}

TEST(Resize, RunsTheReconfigurationPhases) {
  const std::string on_added =
      R"({"type": "idle", "delay": "100 * num_nodes", "pattern": "uniform"})";
  const std::string phases =
      R"("on_reconfiguration": )" + PhaseOf(Idle(7)) + R"(, "on_expansion": )" + PhaseOf(on_added);
  const auto run =
      OnFourNodes({Flexible("malleable", 0, {1, 4}, App(PhaseOf(Idle(10), 2), phases))});
  Step(*run);
  Step(*run, {Start(0, 0, 0)});
  Step(*run, {Resize(0, 0, 2)});
  EXPECT_EQ(Describe(Step(*run)), "227: ended 0, finished");
}

TEST(EvolvingRequest, CanBeGrantedInPartOrDenied) {
  const std::string application = App(PhaseOf(Idle(10), 3, R"("evolving_request": 9)"));
  const auto run = OnFourNodes({Flexible("evolving", 0, {1, 4}, application)});
  Step(*run);
  EXPECT_EQ(Describe(Step(*run, {Start(0, 0, 0)})), "10: request 0 for 4");
  EXPECT_EQ(Describe(Step(*run, {AnswerRequest{JobIndex{0}}})), "20: request 0 for 4");
  EXPECT_EQ(Describe(Step(*run, {AnswerRequest{JobIndex{0}, Nodes(0, 1)}})),
            "20: resized 0 to 0-1");
}

TEST(Walltime, KillsAfterTheGracePeriodAndNotAtAnExactEnd) {
  const auto jobs = RunPolicy(*OnFourNodes({Rigid(0, 1, Sleeps(0.1, 30), R"("walltime": 2.5)"),
                                            Rigid(0, 1, Sleeps(9), R"("walltime": 2.5)")},
                                           R"("job_kill_grace_period": 0.5)"))
                        .Table();
  EXPECT_THAT(Column(jobs, "success"), ElementsAre(1, 0));
  EXPECT_THAT(Column(jobs, "finish_time"), ElementsAre(DoubleNear(3, 1e-12), 3));
}

TEST(Requeue, LosesTheProgress) {
  const auto run = OnFourNodes({Rigid(0, 1, Sleeps(10))});
  Step(*run);
  Step(*run, {Start(0, 0, 0)}, 4);
  EXPECT_EQ(Describe(Step(*run, {RequeueJob{JobIndex{0}}, Start(0, 2, 2)})),
            "14: ended 0, finished");
  EXPECT_EQ(ResultsOf(*run).Table().at(0)["requeues"], 1);
}

TEST(RuntimeArguments, ReachTheTasksFromTheNextStop) {
  const std::string task = R"({"type": "idle", "delay": "pause", "pattern": "uniform"})";
  const auto run = OnFourNodes({Flexible("malleable", 0, {1, 1}, App(PhaseOf(task, 2)))},
                               R"("runtime_arguments": ["pause"])");
  Step(*run);
  EXPECT_BAD_INPUT(TryStep(*run, {Start(0, 0, 0)}), "set the runtime argument \"pause\"");
  EXPECT_EQ(Step(*run, {SetArguments{JobIndex{0}, {{"pause", 3}}}, Start(0, 0, 0)}).time, 3);
  EXPECT_EQ(Step(*run, {SetArguments{JobIndex{0}, {{"pause", 50}}}}).time, 53);
}

TEST(Decisions, ARefusalNamesTheDecisionAndTheRule) {
  const auto run = OnFourNodes({Rigid(0, 2, Sleeps(10)), Rigid(0, 2, Sleeps(10))});
  Step(*run);
  const std::vector<std::pair<Decision, std::string>> cases = {
      {Start(1, 1, 2),
       "decision 1 (start): job 1: expected free nodes, but another job holds or is promised 1"},
      {Start(0, 2, 3), "the job is about to start"},
      {Start(1, 2, 2), "expected 2 nodes, found 1"},
      {Start(1, 3, 4), "there is no node 4"},
      {Start(2, 2, 3), "no job with index 2"},
      {StartJob{JobIndex{1}, {{2, 3}, {2, 3}}}, "a node is named twice"},
      {StartJob{JobIndex{1}, Nodes(2, 3), 1}, "expected 0 GPUs per node"},
      {Resize(1, 2, 3), "the job is queued"},
      {RequeueJob{JobIndex{1}}, "the job is queued"},
      {RejectJob{JobIndex{0}}, "expected one that is queued"},
      {SetArguments{JobIndex{1}, {{"num_nodes", 1}}}, "built-in variable"},
      {WakeAt{-1}, "expected a time from now"},
      {Subscribe{{.interval = -1}}, "expected an interval"}};
  for (const auto& [decision, rule] : cases)
    EXPECT_BAD_INPUT(TryStep(*run, {Start(0, 0, 1), decision}), rule);
  Step(*run, {Start(0, 0, 1)}, 1);
  EXPECT_BAD_INPUT(TryStep(*run, {Resize(0, 2, 3)}), "expected a malleable or adaptive one");
  EXPECT_BAD_INPUT(TryStep(*run, {AnswerRequest{JobIndex{0}}}), "no open request");
}

TEST(Decisions, AResizeIsCheckedAsAWhole) {
  const auto run = OnFourNodes({Flexible("malleable", 0, {1, 4}, Sleeps(10, 3))});
  Step(*run);
  Step(*run, {Start(0, 0, 1)}, 1);
  const std::vector<std::pair<NodeList, std::string>> cases = {
      {{{0, 2}, {1, 2}}, "a node is named twice"}, {{{0, 2}, {0, 1}}, "a node is named twice"},
      {{{0, 1}, {0, 1}}, "a node is named twice"}, {{{0, 3}, {2, 3}}, "a node is named twice"},
      {{{0, 2}, {4, 5}}, "there is no node 4"},    {{}, "found 0"}};
  for (const auto& [nodes, rule] : cases)
    EXPECT_BAD_INPUT(TryStep(*run, {ResizeJob{JobIndex{0}, nodes}}), rule);
}

TEST(Workload, AGpuTaskNeedsNodesWithGpus) {
  const std::string task = R"({"type": "gpu", "flops": 1, "computation_pattern": "uniform"})";
  EXPECT_BAD_INPUT(
      OnFlatMachine(4, JobList({Rigid(0, 1, App(PhaseOf(task)), R"("num_gpus_per_node": 1)")}))
          .Open(),
      "phases[0].tasks[0]: this task expects nodes with GPUs");
}

TEST(Workload, AFormulaMustGiveAUsableNumber) {
  const std::string task = R"({"type": "idle", "delay": "1 - num_nodes", "pattern": "uniform"})";
  EXPECT_BAD_INPUT(OnFlatMachine(4, JobList({Rigid(0, 3, App(PhaseOf(task)))})).Open(),
                   "gives -2 on 3 nodes");
}

}  // namespace
}  // namespace batchloop
