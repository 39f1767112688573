#include "clients/cpp/client.h"

#include <thread>

#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

class CppClient : public ::testing::Test {
 protected:
  // A simulation of one job, which needs both nodes for so long.
  static std::unique_ptr<RemoteSimulation> Create(const Client& client, double seconds) {
    const TestScenario scenario = OnFlatMachine(2, JobList({Holds("a", 0, 2, seconds)}));
    return Must(client.Create(scenario.spec, scenario.files));
  }

  std::vector<std::string> StepMany(const std::vector<SimulationStep>& steps) const {
    std::vector<std::string> told;
    for (const absl::StatusOr<StepReply>& reply : Must(client_.StepMany(steps)))
      told.push_back(reply.ok() ? Describe(*reply) : std::string(reply.status().message()));
    return told;
  }

  ServerProcess server_;
  Client client_ = Must(Client::Connect(server_.address()));
  const std::vector<Decision> start_ = {Start(0, 0, 1)};
};

TEST_F(CppClient, EachOfManyStepsSucceedsOrFailsOnItsOwn) {
  const auto first = Create(client_, 10);
  const auto second = Create(client_, 20);
  EXPECT_THAT(StepMany({{first.get()}, {second.get()}}),
              ElementsAre("0: submitted 0", "0: submitted 0"));
  const std::vector<Decision> too_small = {Start(0, 0, 0)};
  EXPECT_THAT(StepMany({{first.get(), too_small}, {second.get(), start_, 5}}),
              ElementsAre(HasSubstr("expected 2 nodes, found 1"), "5: "));
  // Both kinds of call keep the same count of steps.
  EXPECT_EQ(Describe(Step(*second, {}, 6)), "6: ");
  EXPECT_THAT(StepMany({{first.get(), start_}, {second.get()}}),
              ElementsAre("10: ended 0, finished", "20: ended 0, finished"));
}

TEST_F(CppClient, StepManyTakesTheSimulationsOfOtherClientsToo) {
  const auto foreign = Create(Must(Client::Connect(server_.address())), 10);
  const auto own = Create(client_, 20);
  StepMany({{foreign.get()}, {own.get()}});
  EXPECT_THAT(StepMany({{foreign.get(), start_}, {own.get(), start_}}),
              ElementsAre("10: ended 0, finished", "20: ended 0, finished"));
}

TEST_F(CppClient, StepManyWantsEachSimulationOnce) {
  const auto simulation = Create(client_, 10);
  const std::vector<SimulationStep> twice = {{simulation.get()}, {simulation.get()}};
  EXPECT_BAD_INPUT(client_.StepMany(twice), "found two");
  EXPECT_BAD_INPUT(client_.StepMany(std::vector<SimulationStep>(1)), "expected a simulation");
  EXPECT_THAT(StepMany({}), IsEmpty());
  EXPECT_THAT(StepMany({{simulation.get()}}), ElementsAre("0: submitted 0"));
}

TEST_F(CppClient, AWatcherGetsTheStateAndThenEachStep) {
  const auto simulation = Create(client_, 10);
  Step(*simulation);
  const auto watcher = client_.Watch(simulation->id());
  const auto first = std::get<WatchedState>(Must(watcher->Next()).value());
  EXPECT_EQ(first.step, 1);
  EXPECT_TRUE(first.info == simulation->info());
  EXPECT_TRUE(first.state == Must(simulation->GetState()));

  const StepReply reply = Step(*simulation, start_);
  const auto step = std::get<WatchedStep>(Must(watcher->Next()).value());
  EXPECT_EQ(step.step, 2);
  EXPECT_TRUE(step.decisions == start_);
  EXPECT_TRUE(step.reply == reply);

  Must(simulation->Reset({}));
  EXPECT_EQ(std::get<WatchedState>(Must(watcher->Next()).value()).step, 0);
  Must(client_.Delete(simulation->id()));
  EXPECT_FALSE(Must(watcher->Next()).has_value());
  EXPECT_FALSE(Must(watcher->Next()).has_value());
}

TEST_F(CppClient, AWatchCanBeCancelledOrDropped) {
  const auto simulation = Create(client_, 10);
  const auto watcher = client_.Watch(simulation->id());
  EXPECT_TRUE(Must(watcher->Next()).has_value());
  std::thread other([&watcher] { watcher->Cancel(); });
  EXPECT_FALSE(Must(watcher->Next()).has_value());
  other.join();
  client_.Watch(simulation->id());
  EXPECT_EQ(Describe(Step(*simulation)), "0: submitted 0");
}

TEST_F(CppClient, WatchingAnUnknownSimulationFails) {
  EXPECT_FAILS(client_.Watch("absent")->Next(), kNotFound, "absent");
}

}  // namespace
}  // namespace batchloop
