#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr uint32_t kNodes = 16;

// Steps with random decisions, and tells `after` the state before each step and its outcome.
void DecideAtRandom(Simulation& simulation,
                    const std::function<void(const SimulationState&, const absl::Status&)>& after) {
  for (int step = 0; step < 60; ++step) {
    const SimulationState state = Must(simulation.GetState());
    if (state.status == RunStatus::kFinished) return;
    std::vector<Decision> decisions;
    for (uint32_t count = Pick(0, 2); count > 0; --count)
      decisions.push_back(RandomDecision(state, kNodes));
    after(state, TryStep(simulation, decisions));
  }
}

TEST(RandomDecisions, NeverGiveANodeTwice) {
  CheckProperty(150, [] {
    const auto simulation = Must(OnTestPlatform(RandomJobList(kNodes)).Open());
    DecideAtRandom(
        *simulation, [&](const SimulationState& /*before*/, const absl::Status& /*any*/) {
          const SimulationState state = Must(simulation->GetState());
          NodeSet held;
          for (const LiveJob& job : state.jobs) {
            Require(!held.Overlaps(NodeSet(job.nodes)), "two jobs hold one node");
            held.Add(NodeSet(job.nodes));
          }
          Require(!held.Overlaps(state.free_nodes), "a held node is free");
          Require(held.size() == state.counts.allocated_nodes, "the count of held nodes is off");
          Require(state.free_nodes.size() + held.size() + state.counts.reserved_nodes == kNodes,
                  "a node is lost");
        });
  });
}

TEST(RandomDecisions, RefusedStepLeavesStateUnchanged) {
  int refusals = 0;
  CheckProperty(150, [&refusals] {
    const auto simulation = Must(OnTestPlatform(RandomJobList(kNodes)).Open());
    DecideAtRandom(*simulation, [&](const SimulationState& before, const absl::Status& status) {
      if (status.ok()) return;
      ++refusals;
      Require(absl::IsInvalidArgument(status), status.ToString());
      Require(Must(simulation->GetState()) == before, status.ToString());
    });
  });
  EXPECT_GT(refusals, 500);
}

TEST(Watching, ChangesNoBitOfTheResults) {
  CheckProperty(200, [] {
    const std::string jobs = RandomJobList(kNodes);
    const std::string quiet = RunPolicy(OnTestPlatform(jobs)).files.at(kJobsFile);

    const auto watched =
        Must(OnTestPlatform(jobs)
                 .Configure(R"("sensing": true, "sensing_interval": 3.7, "log_task_times": true)")
                 .Open());
    const std::unique_ptr<Scheduler> policy = Must(MakePolicy("fcfs"));
    std::vector<Decision> decisions;
    policy->Begin(watched->info(), decisions);
    decisions.emplace_back(Subscribe{{.file_system_load = true, .next_event_time = true}});
    for (StepReply reply{.time = watched->info().start_time};
         reply.status != RunStatus::kFinished;) {
      reply = Step(*watched, decisions, reply.time + 11.3);
      decisions.clear();
      policy->Decide(reply, decisions);
    }
    Require(ResultsOf(*watched).files.at(kJobsFile) == quiet, jobs);
  });
}

}  // namespace
}  // namespace batchloop
