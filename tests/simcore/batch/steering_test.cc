#include "simcore/local/local_simulation.h"
#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/decision_time.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

SubmitJob Fixed(double run_time, double submit_time = 0) {
  return {{.submit_time = submit_time, .nodes = {1, 1}}, "", run_time};
}

// As RandomStep, but some steps end by suspending or resuming a job, or by reserving a node.
std::vector<Decision> RandomStepWithPreemption(const SimulationState& state) {
  std::vector<Decision> decisions = RandomStep(state, 16);
  if (state.jobs.empty() || Pick(0, 1) == 0) return decisions;
  decisions.resize(Pick(0, 1));
  const LiveJob job = PickFrom(state.jobs);
  if (job.state == JobState::kRunning) {
    decisions.emplace_back(SuspendJob{job.job});
  } else if (job.state == JobState::kSuspended) {
    decisions.emplace_back(
        ResumeJob{job.job, state.free_nodes.Lowest(job.nodes.size() * Pick(0, 1))});
  } else if (Pick(0, 5) == 0) {
    decisions.emplace_back(MakeReservation{{"last", 0, state.time + Pick(1, 40), Nodes(15, 15)}});
  } else {
    decisions.emplace_back(StartJob{job.job, state.free_nodes.Lowest(job.request.nodes.min)});
  }
  // Another event may be far off, and the job should be in the midst of its work.
  decisions.emplace_back(WakeAt{state.time + Pick(1, 9)});
  return decisions;
}

TEST(Submit, AJobArrivesNowOrLaterAndRevivesAFinishedRun) {
  const auto simulation = Must(OnFlatMachine(2, SwfLog({{100, 10, 1}})).Open());
  Step(*simulation);
  EXPECT_EQ(Describe(Step(*simulation, {Start(0, 0, 0), Fixed(3, 105), Fixed(2)})),
            "100: submitted 1");
  EXPECT_EQ(Describe(Step(*simulation, {Start(1, 1, 1)})), "102: ended 1");
  EXPECT_EQ(Describe(Step(*simulation)), "105: submitted 2");
  Step(*simulation, {Start(2, 1, 1)});
  EXPECT_EQ(Step(*simulation).status, RunStatus::kFinished);

  const SubmitJob late{
      {.id = "late",
       .type = JobType::kMalleable,
       .submit_time = 200,
       .nodes = {1, 2},
       .arguments = {{"x", 8}}},
      App(PhaseOf(R"({"type": "idle", "delay": "x / num_nodes", "pattern": "uniform"})"))};
  EXPECT_EQ(Describe(Step(*simulation, {late})), "200: submitted 3");
  EXPECT_EQ(Describe(Step(*simulation, {Start(3, 0, 1)})), "204: ended 3, finished");
  const Results results = ResultsOf(*simulation);
  EXPECT_EQ(results.summary.jobs, 4U);
  std::vector<std::string> ids;
  for (const Row& row : results.Table()) ids.push_back(row.Text("job_id"));
  EXPECT_THAT(ids, ElementsAre("1", "s1", "s0", "late"));
}

TEST(Submit, ABadJobIsRefusedWithItsCause) {
  const auto simulation = Must(OnFlatMachine(2, SwfLog({{100, 10, 1}})).Open());
  EXPECT_BAD_INPUT(TryStep(*simulation, {Fixed(1, 99)}), "submit_time");
  EXPECT_BAD_INPUT(TryStep(*simulation, {Fixed(-1)}), "run_time");
  EXPECT_BAD_INPUT(TryStep(*simulation, {SubmitJob{}}), "nodes");
  EXPECT_BAD_INPUT(
      TryStep(*simulation, {SubmitJob{{.type = JobType::kMalleable, .nodes = {1, 2}}}}),
      "expected an application");
  EXPECT_BAD_INPUT(
      TryStep(*simulation,
              {Fixed(1),
               SubmitJob{{.nodes = {1, 1}},
                         App(PhaseOf(R"({"type": "idle", "delay": "y", "pattern": "uniform"})"))}}),
      "unknown variable");
  EXPECT_EQ(ResultsOf(*simulation).summary.jobs, 1U);
}

TEST(TakeTime, DelaysTheDecisionsAfterItWhileTheMachineGoesOn) {
  const auto simulation = Must(OnFlatMachine(2, SwfLog({{0, 3, 1}, {0, 10, 1}, {4, 1, 1}})).Open());
  Step(*simulation);
  const StepReply reply =
      Step(*simulation, {Start(0, 0, 0), TakeTime{5}, RequeueJob{JobIndex{0}}, Start(1, 1, 1)}, 1);
  EXPECT_EQ(Describe(reply), "5: ended 0, submitted 2");
  EXPECT_EQ(reply.events[0].time, 3);
  EXPECT_TRUE(reply.events[0].trigger);
  EXPECT_THAT(reply.lapsed_decisions, ElementsAre(2));
  EXPECT_EQ(Describe(Step(*simulation)), "15: ended 1");
  EXPECT_BAD_INPUT(TryStep(*simulation, {TakeTime{-1}}), "seconds");
}

TEST(TakeTime, AJobAtASchedulingPointWaitsForTheScheduler) {
  const auto simulation =
      Must(OnFlatMachine(2, JobList({Flexible("malleable", 0, {1, 2}, Sleeps(10, 2))})).Open());
  Step(*simulation);
  EXPECT_EQ(Step(*simulation, {Start(0, 0, 0)}).time, 10);
  EXPECT_EQ(Step(*simulation, {TakeTime{4}, Resize(0, 0, 1)}).time, 14);
  EXPECT_EQ(Describe(Step(*simulation)), "24: ended 0, finished");
}

TEST(TakeTime, EveryPolicyCopesWithIt) {
  CheckProperty(40, [] {
    TestScenario scenario = OnTestPlatform(RandomJobList(16));
    scenario.Configure(R"("pfs_read_links": ["pfs_link"], "pfs_write_links": ["pfs_link"])");
    for (const PolicyEntry& policy : BuiltInPolicies()) {
      if (policy.name == "grap") continue;  // this platform has no links to rewire
      const auto simulation = Must(scenario.Open());
      Must(Drive(*simulation, *WithDecisionTime(Must(MakePolicy(policy.name)), 3)));
      for (const Row& row : ResultsOf(*simulation).Table())
        Require(row["waiting_time"] >= 3, "a job started too soon");
    }
  });
}

TEST(Reset, AWindowRunsAsAWorkloadOfItsOwn) {
  const auto simulation =
      Must(OnFlatMachine(1, SwfLog({{0, 50, 1}, {10, 7, 1}, {11, 7, 1}, {12, 1, 1}})).Open());
  const Results whole = RunPolicy(*simulation);
  Must(simulation->Reset({{1, 2}, 9}));
  EXPECT_EQ(simulation->info().start_time, 10);
  const Results part = RunPolicy(*simulation);
  EXPECT_THAT(Column(part.Table(), "job_id"), ElementsAre(2, 3));
  EXPECT_THAT(Column(part.Table(), "starting_time"), ElementsAre(10, 17));
  EXPECT_EQ(JsonNumber(part.files.at(kSummaryFile), "seed"), 9);
  Must(simulation->Reset({}));
  EXPECT_EQ(RunPolicy(*simulation).files, whole.files);
}

TEST(Fork, EqualsItsParentAndLeavesItUntouched) {
  CheckProperty(60, [] {
    const TestScenario scenario = OnTestPlatform(RandomJobList(16));
    const auto unforked = Must(scenario.Open());
    auto heir = Must(scenario.Open());
    for (int step = 0; step < 50; ++step) {
      const SimulationState state = Must(unforked->GetState());
      const std::unique_ptr<Simulation> other =
          Pick(0, 1) == 0 ? Must(heir->Fork()) : std::exchange(heir, Must(heir->Fork()));
      TryStep(*other, RandomStepWithPreemption(state)).IgnoreError();
      const std::vector<Decision> decisions = RandomStepWithPreemption(state);
      StepReply expected;
      StepReply found;
      Require(unforked->Step(decisions, kNever, expected) == heir->Step(decisions, kNever, found),
              "status");
      Require(expected == found, Describe(expected) + " against " + Describe(found));
    }
    Require(ResultsOf(*heir).files == ResultsOf(*unforked).files, "files");
  });
}

TEST(Pause, ChangesNoResult) {
  int pauses = 0;
  CheckProperty(60, [&pauses] {
    const TestScenario scenario = OnTestPlatform(RandomJobList(16));
    BundleSource source(scenario.files);
    const auto loaded = Must(LoadScenario(scenario.spec, source));
    const auto steady = Must(StartSimulation(loaded, {}));
    const auto halting = Must(StartSimulation(loaded, {}));
    for (int step = 0; step < 50; ++step) {
      const std::vector<Decision> decisions = RandomStepWithPreemption(Must(steady->GetState()));
      StepReply expected;
      StepReply found;
      if (!halting->Begin(decisions, kNever).ok()) continue;
      while (!Must(halting->Continue({[] { return true; }}, found))) ++pauses;
      Must(steady->Step(decisions, kNever, expected));
      Require(expected == found, Describe(expected) + " against " + Describe(found));
    }
    Require(ResultsOf(*halting).files == ResultsOf(*steady).files, "files");
  });
  EXPECT_GT(pauses, 100);
}

}  // namespace
}  // namespace batchloop
