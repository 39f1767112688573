#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "tests/simcore/execution/shared_nodes.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

constexpr JobIndex kFirst{0};

class Suspending : public OnEachEngine {};

TEST_P(Suspending, KeepsWhatIsLeftOfEachKindOfWork) {
  for (const std::string& task :
       {Idle(10), TaskOf("cpu", "10e9"), TaskOf("gpu", "5e12"), TaskOf("memory", "100e9"),
        TaskOf("bb_write", "10e9"), TaskOf("pfs_read", "5e9"), TrafficOf("ring", 20e9),
        CollectiveOf("allreduce", "ring", 10e9),
        std::string(R"({"type": "exchange", "bytes": 10e9})")}) {
    EXPECT_THAT(Ends({OnCores(2, task, 1, 2)}, {{0, {StartOnShare(0, Nodes(0, 1), 2, 1)}},
                                                {3, {SuspendJob{kFirst}}},
                                                {20, {ResumeJob{kFirst}}},
                                                {24, {SuspendJob{kFirst}}},
                                                {30, {ResumeJob{kFirst, Nodes(1, 2)}}},
                                                {31, {SuspendJob{kFirst}}},
                                                {40, {ResumeJob{kFirst, Nodes(2, 3)}}}}),
                AreNear({42}))
        << task;
  }
}

TEST_P(Suspending, LeavesTheLinkToTheNeighbourMeanwhile) {
  const std::string writer = OnCores(1, TaskOf("pfs_write", "10e9"));
  EXPECT_THAT(Ends({writer, writer},
                   {{0, {StartOnShare(0, Nodes(0, 0), 1), StartOnShare(1, Nodes(0, 0), 1)}},
                    {4, {SuspendJob{kFirst}}},
                    {10, {ResumeJob{kFirst}}}}),
              AreNear({20, 14}));
}

TEST_P(Suspending, AMovedJobMeetsItsNewNeighboursAtOnce) {
  const std::string writer = OnCores(1, TaskOf("pfs_write", "10e9"));
  EXPECT_THAT(Ends({writer, writer},
                   {{0, {StartOnShare(0, Nodes(0, 0), 1), StartOnShare(1, Nodes(1, 1), 1)}},
                    {4, {SuspendJob{kFirst}}},
                    {6, {ResumeJob{kFirst, Nodes(1, 1)}}}}),
              AreNear({16, 14}));
}

TEST_P(Suspending, AMovedJobComputesAtItsNewSpeedFromItsNextIteration) {
  const std::string platform = R"(<platform version="4.1"><zone id="z" routing="Full">
      <host id="a" speed="1Gf"/><host id="b" speed="2Gf"/></zone></platform>)";
  const auto end_if_moved_at = [&](double time) {
    return Ends({OnCores(1, TaskOf("cpu", "10e9"), 0, 1, 5)},
                {{0, {StartOnShare(0, Nodes(0, 0), 1)}},
                 {time, {SuspendJob{kFirst}}},
                 {100, {ResumeJob{kFirst, Nodes(1, 1)}}}},
                platform);
  };
  EXPECT_THAT(end_if_moved_at(24), AreNear({100 + 6 + 2 * 5}));
  EXPECT_THAT(end_if_moved_at(9), AreNear({100 + 1 + 4 * 5}));
}

TEST_P(Suspending, AMoveIsNoResize) {
  const std::string job = Flexible("malleable", 0, {1, 2},
                                   App(PhaseOf(TaskOf("pfs_write", "10e9", "total"), 3),
                                       R"("on_reconfiguration": )" + PhaseOf(Idle(100))));
  const std::vector<Turn> moved = {
      {0, {Start(0, 0, 0)}}, {4, {SuspendJob{kFirst}}}, {5, {ResumeJob{kFirst, Nodes(2, 2)}}}};
  EXPECT_THAT(Ends({job}, moved), AreNear({31}));
  std::vector<Turn> grown = moved;
  grown.push_back({6, {Resize(0, 2, 3)}});
  EXPECT_THAT(Ends({job}, grown), AreNear({11 + 100 + 2 * 5}));
}

TEST_P(Suspending, GivesUpTurnsOnOversubscribedGpus) {
  const std::string job =
      Rigid(0, 1, App(PhaseOf(TaskOf("gpu", "40e12"))), R"("num_gpus_per_node": 4)");
  TestScenario scenario = OnPlatform(EightCoreNodes(), JobList({job, job}), GetParam());
  scenario.spec.allow_oversubscription = true;
  const Results results = Play(
      *Open(scenario),
      {{0, {Start(0, 0, 0)}}, {4, {SuspendJob{kFirst}, Start(1, 0, 0)}}, {6, {ResumeJob{kFirst}}}});
  EXPECT_THAT(Column(results.Table(), "finish_time"), AreNear({20, 14}));
}

TEST_P(Suspending, DrawsNoPowerAndIsNoWaitOfARank) {
  const std::string job =
      Rigid(0, 1,
            App(PhaseOf(TaskOf("cpu", "10e9", "root_only") + "," + TrafficOf("ring", 1)),
                R"("record_ranks": true)"),
            R"("num_cores_per_node": 2)");
  const Results results =
      Play(*Open(ByShare({job}, GetParam(),
                         EightCoreNodes(R"(<prop id="wattage_per_state" value="80:160"/>)"))),
           {{0, {StartOnShare(0, Nodes(0, 0), 2)}},
            {4, {SuspendJob{kFirst}}},
            {54, {ResumeJob{kFirst}}}});
  EXPECT_THAT(Column(results.Table(), "consumed_energy"), AreNear({10 * (20 + 10)}));
  EXPECT_NEAR(results.summary.energy_joules.value_or(0), 60 * 4 * 80 + 10 * 10, 1e-6);
  std::vector<double> waits = Column(results.Table(kRanksFile), "mpi_time");
  std::sort(waits.begin(), waits.end());
  EXPECT_THAT(waits, AreNear({0, 10}));
}

TEST_P(Suspending, OnlySimGridWaitsForALatencyAgain) {
  EXPECT_THAT(Ends({OnCores(1, TaskOf("pfs_write", "10e9"))},
                   {{0, {StartOnShare(0, Nodes(0, 0), 1)}},
                    {1, {SuspendJob{kFirst}}},
                    {5, {ResumeJob{kFirst}}}},
                   EightCoreNodes("", "1Gf", "3s")),
              AreNear({GetParam() == EngineKind::kFast ? 17.0 : 18.0}));
}

TEST(SuspendedApplication, IsCopiedByAForkAndKeepsOnlyItsCheckpointIfRequeued) {
  const std::string write = TaskOf("pfs_write", "80e9");
  const auto simulation =
      Must(OnTestPlatform(JobList({Rigid(0, 1, App(PhaseOf(write, 5, R"("checkpoint": true)")))}))
               .Open());
  Step(*simulation);
  Step(*simulation, {Start(0, 0, 0)}, 25);
  Step(*simulation, {SuspendJob{kFirst}}, 100);
  const auto fork = Must(simulation->Fork());
  EXPECT_NEAR(Step(*fork, {ResumeJob{kFirst, Nodes(4, 4)}}).time, 125, 1e-9);
  EXPECT_NEAR(Step(*simulation, {RequeueJob{kFirst}, Start(0, 1, 1)}).time, 130, 1e-9);
}

// One job, alone and at its least size, with suspensions of 100 s.
struct LoneRun {
  double seconds = 0;  // without the suspensions
  std::vector<double> task_seconds;
};

LoneRun RunAlone(const std::string& jobs, EngineKind engine, const std::vector<double>& spans,
                 bool moves) {
  TestScenario scenario = OnTestPlatform(jobs, engine);
  const auto simulation =
      Must(scenario.Configure(R"("log_task_times": true, "task_times": "tasks.csv")").Open());
  StepReply reply = Step(*simulation);
  const uint32_t size = std::get<JobSubmitted>(reply.events.at(0).what).request->nodes.min;
  const auto pass = [&](const Decision& decision, double seconds) {
    const double until = reply.time + seconds;
    reply = Step(*simulation, {decision}, until);
    while (reply.time < until && reply.status == RunStatus::kRunning)
      reply = Step(*simulation, {}, until);
    return reply.status != RunStatus::kFinished;
  };
  LoneRun run{.seconds = -reply.time};
  Decision go_on = Start(0, 0, size - 1);
  uint32_t first = 0;
  for (const double span : spans) {
    if (!pass(go_on, span)) break;
    pass(SuspendJob{kFirst}, 100);
    run.seconds -= 100;
    if (moves) first += 3;
    go_on = ResumeJob{kFirst, Nodes(first, first + size - 1)};
  }
  if (reply.status != RunStatus::kFinished) pass(go_on, kNever);
  run.seconds += reply.time;
  run.task_seconds = Column(ResultsOf(*simulation).Table("tasks.csv"), "Duration");
  std::sort(run.task_seconds.begin(), run.task_seconds.end());
  return run;
}

TEST_P(Suspending, ChangesNoTimeOfARandomApplication) {
  CheckProperty(100, [] {
    std::string jobs = JobList({nlohmann::json::parse(RandomJobList(8))["jobs"][0].dump()});
    const bool moves = Pick(0, 1) == 1;
    // After a move the ranks meet once, so only a barrier leaves their times as they were.
    if (moves) jobs = absl::StrReplaceAll(jobs, {{R"("barrier":false)", R"("barrier":true)"}});
    std::vector<double> spans(Pick(1, 4));
    for (double& span : spans) span = Pick(0, 40) * PickFrom<double>({1, 0.37, 7.1});
    const LoneRun expected = RunAlone(jobs, GetParam(), {}, false);
    const LoneRun found = RunAlone(jobs, GetParam(), spans, moves);
    const std::string what =
        fmt::format("{} s for {} s, after {}{}: {}", found.seconds, expected.seconds,
                    fmt::join(spans, " and "), moves ? " with moves" : "", jobs);
    Require(std::abs(found.seconds - expected.seconds) < 1e-5, what);
    Require(std::equal(found.task_seconds.begin(), found.task_seconds.end(),
                       expected.task_seconds.begin(), expected.task_seconds.end(),
                       [](double a, double b) { return std::abs(a - b) <= 1e-5 * (1 + b); }),
            "tasks of " + what);
  });
}

INSTANTIATE_TEST_SUITE_P(, Suspending, ::testing::Values(EngineKind::kFast, EngineKind::kSimGrid),
                         OnEachEngine::NameOf);

}  // namespace
}  // namespace batchloop
