#include "server/embedded/embedded_server.h"

#include "proto/wire/wire.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

using absl::StatusCode;

class Embedded : public ::testing::Test {
 protected:
  static std::string Creation(const TestScenario& scenario) {
    v1::CreateSimulationRequest request;
    ToWire(scenario.spec, *request.mutable_scenario());
    request.set_simulation_id("a");
    request.set_steering_key("k");
    for (const auto& [name, content] : scenario.files) {
      v1::FileChunk& file = *request.add_files();
      file.set_name(name);
      file.set_data(content);
    }
    return request.SerializeAsString();
  }

  static std::string StepOf(uint64_t number, const std::vector<Decision>& decisions = {}) {
    v1::StepStreamRequest next;
    v1::StepRequest& request = *next.mutable_request();
    request.set_simulation_id("a");
    request.set_steering_key("k");
    request.set_step(number);
    for (const Decision& decision : decisions) ToWire(decision, *request.add_decisions());
    return next.SerializeAsString();
  }

  int CountSimulations() {
    v1::ListSimulationsResponse listed;
    EXPECT_TRUE(listed.ParseFromString(Must(server_.Call("ListSimulations", {""}, NoDeadline))[0]));
    return listed.simulations_size();
  }

  // No worker process can start.
  EmbeddedServer server_{"/nonexistent"};
};

TEST_F(Embedded, OnlyWhatNeedsSimGridGoesToAProcess) {
  const std::string log = BusyLog(3, 2);
  for (const EngineKind engine : {EngineKind::kFast, EngineKind::kSimGrid}) {
    EXPECT_THAT(
        server_.Call("CreateSimulation", {Creation(OnTestPlatform(log, engine))}, NoDeadline),
        Fails(StatusCode::kInternal, "cannot start a worker"));
  }
  EXPECT_THAT(server_.Call("CreateSimulation", {Creation(OnFlatMachine(2, log))}, NoDeadline),
              IsOk());
}

TEST_F(Embedded, ADeadlinePausesAStepAndTheSameRequestGoesOn) {
  Must(server_.Call("CreateSimulation", {Creation(EndlessScenario())}, NoDeadline));
  Must(server_.Step(StepOf(1), NoDeadline));
  const std::string endless = StepOf(2, {StartJob{JobIndex{0}, NodeList{NodeRange{0, 1}}},
                                         StartJob{JobIndex{1}, NodeList{NodeRange{1, 2}}}});
  v1::GetStateRequest ask;
  ask.set_simulation_id("a");
  double reached = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    EXPECT_THAT(server_.Step(endless, [] { return absl::DeadlineExceededError("time is up"); }),
                Fails(StatusCode::kDeadlineExceeded, "time is up"));
    v1::GetStateResponse state;
    ASSERT_TRUE(state.ParseFromString(
        Must(server_.Call("GetState", {ask.SerializeAsString()}, NoDeadline))[0]));
    EXPECT_TRUE(state.paused());
    EXPECT_GT(state.time(), reached);
    reached = state.time();
  }
}

TEST_F(Embedded, ASimulationWhoseMakerHasGoneIsDeleted) {
  // Two looks at the deadline come before the loading.
  auto gone_meanwhile = [looks = 0]() mutable {
    return ++looks > 2 ? absl::CancelledError("gone") : absl::OkStatus();
  };
  EXPECT_THAT(
      server_.Call("CreateSimulation", {Creation(EndlessScenario())}, std::ref(gone_meanwhile)),
      Fails(StatusCode::kCancelled, "gone"));
  EXPECT_EQ(CountSimulations(), 0);
}

TEST_F(Embedded, BytesThatAreNoRequestAreRefused) {
  EXPECT_THAT(server_.Call("CreateSimulation", {Creation(EndlessScenario()), "\xff"}, NoDeadline),
              Fails(StatusCode::kInvalidArgument, "CreateSimulationRequest"));
  EXPECT_THAT(server_.Call("GetState", {}, NoDeadline),
              Fails(StatusCode::kInvalidArgument, "one request"));
  EXPECT_THAT(server_.Step("\xff", NoDeadline),
              Fails(StatusCode::kInvalidArgument, "StepStreamRequest"));
  EXPECT_THAT(server_.Call("TakeOver", {""}, NoDeadline),
              Fails(StatusCode::kFailedPrecondition, "needs a server"));
  EXPECT_EQ(CountSimulations(), 0);
}

}  // namespace
}  // namespace batchloop
