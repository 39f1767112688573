#include <fmt/format.h>

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr const char* kTree = R"("topology": "fat_tree", "nodes": 8, "nodes_per_switch": 2)";
constexpr const char* kDragonfly =
    R"("topology": "dragonfly", "groups": 2, "nodes_per_group": 2, "ports_per_group": 2)";

// Each takes 1 s on four nodes.
std::string Ring() { return TrafficOf("ring_clockwise", 50e9); }
std::string Halo() { return R"({"type": "exchange", "bytes": 6.25e9})"; }
std::string Checkpoint() {
  return R"({"type": "pfs_write", "bytes": 12.5e9, "pattern": "uniform"})";
}

TEST(Throttle, OfAJobSlowsItsMessagesAndNothingElse) {
  const std::pair<std::string, double> tasks[] = {
      {Ring(), 4},
      {Halo(), 4},
      {CollectiveOf("allreduce", "recursive_doubling", 6.25e9), 4},
      {Checkpoint(), 1},
      {Idle(1), 1}};
  for (const auto& [task, seconds] : tasks) {
    const std::string application = App(PhaseOf(task));
    const std::vector<Row> jobs =
        RunPolicy(
            OnGenerated(kTree, JobList({Rigid(0, 4, application, R"("bandwidth_share": 0.25)"),
                                        Rigid(0, 4, application)})))
            .Table();
    for (const Row& job : jobs)
      EXPECT_NEAR(job["execution_time"], job.Text("job_id") == "0" ? seconds : 1, 1e-3) << task;
  }
}

TEST(Throttle, OfLinksSlowsWhatCrossesThem) {
  const std::tuple<const char*, std::string, LinkClass, double> cases[] = {
      {kTree, Ring(), LinkClass::kHost, 10},
      {kTree, Ring(), LinkClass::kSwitch, 5},
      {kTree, Ring(), LinkClass::kGlobal, 1},
      {kTree, Ring(), LinkClass::kFileSystem, 1},
      {kDragonfly, Ring(), LinkClass::kGlobal, 5},
      {kDragonfly, Ring(), LinkClass::kSwitch, 1},
      {kTree, Halo(), LinkClass::kHost, 10},
      {kTree, Checkpoint(), LinkClass::kFileSystem, 5}};
  for (const auto& [machine, task, links, seconds] : cases) {
    TestScenario scenario = OnGenerated(machine, JobList({Rigid(0, 4, App(PhaseOf(task)))}));
    scenario.spec.throttle[links] = 0.1;
    EXPECT_NEAR(RunPolicy(scenario).summary.makespan, seconds, 1e-3)
        << task << kLinkClassNames[Raw(links)];
  }
}

TEST(Throttle, AsADecisionHoldsFromTheNextIteration) {
  for (const std::string& task : {Ring(), Halo()}) {
    for (const char* barrier : {R"("barrier": true)", R"("barrier": false)"}) {
      for (const bool of_job : {true, false}) {
        const auto to = [of_job](double share) {
          return of_job ? Decision(ThrottleJob{JobIndex{0}, share})
                        : ThrottleLinks{LinkClass::kHost, share};
        };
        const auto simulation = Must(
            OnFlatMachine(
                4, JobList({Rigid(
                       0, 4, App(PhaseOf(task, 4, barrier) + "," + PhaseOf(task, 6, barrier)))}))
                .Open());
        Step(*simulation);
        Step(*simulation, {Start(0, 0, 3)}, 2.25);
        Step(*simulation, {to(0.5)}, 7.5);
        const SimulationState state = Must(simulation->GetState());
        EXPECT_EQ(of_job ? state.jobs[0].bandwidth_share : state.link_shares[LinkClass::kHost],
                  0.5);
        // Three iterations of 1 s, three of 2 s, and four of 1 s.
        EXPECT_NEAR(Step(*simulation, {to(1)}).time, 13, 1e-3) << task << barrier;
      }
    }
  }
}

TEST(Throttle, BeforeAStartHoldsFromTheStart) {
  const auto simulation =
      Must(OnFlatMachine(4, JobList({Rigid(0, 4, App(PhaseOf(Ring())))})).Open());
  Step(*simulation);
  EXPECT_BAD_INPUT(TryStep(*simulation, {ThrottleJob{JobIndex{0}, 0}}), "a bandwidth share");
  EXPECT_BAD_INPUT(TryStep(*simulation, {ThrottleLinks{LinkClass::kHost, 2}}), "a bandwidth share");
  EXPECT_NEAR(Step(*simulation, {Start(0, 0, 3), ThrottleJob{JobIndex{0}, 0.5}}).time, 2, 1e-3);
}

TEST(Throttle, NeedsTheFastEngine) {
  TestScenario scenario = OnTestPlatform(
      JobList({Rigid(0, 1, Sleeps(1), R"("bandwidth_share": 0.5)")}), EngineKind::kSimGrid);
  EXPECT_BAD_INPUT(scenario.Open(), "only the fast engine");
}

}  // namespace
}  // namespace batchloop
