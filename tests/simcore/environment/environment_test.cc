#include "simcore/environment/environment.h"

#include <cstring>

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// Two jobs, of 100 s and of 10 s, that come at once and each need the whole machine.
absl::StatusOr<std::unique_ptr<Environment>> Open(const EnvironmentOptions& options) {
  const TestScenario scenario =
      OnFlatMachine(2, JobList({Holds("long", 0, 2, 100), Holds("short", 0, 2, 10)}));
  BundleSource source(scenario.files);
  return Environment::Open(options,
                           *Must(StartSimulation(Must(LoadScenario(scenario.spec, source)), {})));
}

template <typename Number>
std::vector<Number> Unpacked(const std::string& bytes) {
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  std::memcpy(numbers.data(), bytes.data(), bytes.size());
  return numbers;
}

struct Frame {
  std::string filled_slots, observations, masks, rewards, times;
};

Frame Play(Environment& environment, const std::vector<uint32_t>& actions) {
  Must(environment.Act(actions));
  const auto never = [] { return false; };
  EXPECT_TRUE(Must(environment.Continue({never})));
  Frame frame;
  environment.Pack(
      {frame.filled_slots, frame.observations, frame.masks, frame.rewards, frame.times});
  return frame;
}

TEST(Environment, EachMemberPlaysItsOwnEpisode) {
  const auto environment = Must(Open({.members = 2, .queue_slots = 3}));
  for (Member& member : environment->members()) Must(member.Restart({}, ""));
  const Frame first = Play(*environment, {});
  EXPECT_THAT(Unpacked<uint32_t>(first.filled_slots), ElementsAre(2, 2));
  EXPECT_THAT(Unpacked<float>(first.observations), SizeIs(4 * 8));
  // Nothing runs and nothing is to come, so the last action, to wait, is masked too.
  EXPECT_THAT(Unpacked<char>(first.masks), ElementsAre(1, 1, 0, 0, 1, 1, 0, 0));

  const Frame second = Play(*environment, {0, 1});
  EXPECT_THAT(Unpacked<double>(second.times), ElementsAre(100, 10));
  const Frame last = Play(*environment, {0, 0});
  const double slowdowns[] = {(1 + 11) / 2.0, (1 + 1.1) / 2};
  for (size_t i = 0; i < 2; ++i) {
    const Member::End end = environment->members()[i].TakeEnd().value();
    EXPECT_EQ(end.summary.completed, 2);
    double rewards = 0;
    for (const Frame* frame : {&first, &second, &last})
      rewards += Unpacked<double>(frame->rewards)[i];
    EXPECT_NEAR(rewards, -slowdowns[i], 1e-9);
  }
}

TEST(Environment, APolicyPlaysAWholeEpisodeAtOnce) {
  const auto environment = Must(Open({}));
  Must(environment->members()[0].Restart({}, "fcfs"));
  EXPECT_THAT(Unpacked<double>(Play(*environment, {}).times), ElementsAre(110));
  EXPECT_FALSE(environment->members()[0].TakeEnd().value().truncated);
}

TEST(Environment, RefusesBadOptionsAndActions) {
  EXPECT_BAD_INPUT(Open({.size_levels = 1}), "size_levels");
  EXPECT_BAD_INPUT(Open({.objective = Objective::kEnergy}), "wattage_per_state");
  const auto environment = Must(Open({.queue_slots = 3}));
  EXPECT_BAD_INPUT(environment->Act(std::vector<uint32_t>{0, 0}), "expected 1 actions");
  EXPECT_BAD_INPUT(environment->Act(std::vector<uint32_t>{4}), "from 0 to 3");
}

}  // namespace
}  // namespace batchloop
