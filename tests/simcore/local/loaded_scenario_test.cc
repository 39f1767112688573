#include "simcore/local/loaded_scenario.h"

#include "tests/support/declared_values.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// Loads the scenario, and then changes every setting but the workload's options.
LoadedScenario LoadedWithOtherSettings(const TestScenario& input) {
  BundleSource source(input.files);
  LoadedScenario loaded = *Must(LoadScenario(input.spec, source));
  const auto scenario = std::make_shared<Scenario>(*loaded.scenario);
  scenario->options = WithEveryOptionChanged();
  scenario->options.shaping = input.spec.shaping;
  scenario->limits.nesting = 5;
  scenario->outages = {{.start = 1, .end = 2}};
  scenario->kill_grace_seconds = 9;
  loaded.scenario = scenario;
  return loaded;
}

void ExpectACopyOfTheSettings(const Scenario& episode, const Scenario& base) {
  EXPECT_NE(&episode, &base);
  EXPECT_EQ(episode.options, base.options);
  EXPECT_EQ(episode.limits.nesting, 5);
  EXPECT_EQ(episode.outages, base.outages);
  EXPECT_EQ(episode.kill_grace_seconds, 9);
}

TEST(LoadScenario, WarnsOfColumnsForAGeneratedWorkload) {
  const TestScenario input{
      {.nodes = 16, .shaping = {.columns = "a,b", .generate = Generator::kLublin}}};
  EXPECT_THAT(Must(input.Open())->info().warnings, ElementsAre(HasSubstr("--columns is not used")));
}

TEST(EpisodeJobs, AGeneratedWorkloadKeepsAllOptions) {
  const LoadedScenario loaded = LoadedWithOtherSettings(
      {{.nodes = 16, .shaping = {.generate = Generator::kLublin, .jobs = 20}}});
  const EpisodeJobs episode = Must(JobsOf(loaded, {.seed = 1}));
  EXPECT_EQ(episode.jobs.size(), 20);
  ExpectACopyOfTheSettings(*episode.scenario, *loaded.scenario);
}

TEST(EpisodeJobs, AShapedWorkloadKeepsAllOptionsAndItsHeader) {
  TestScenario input = OnFlatMachine(8, "; UnixStartTime: 1700000000\n" + BusyLog(20, 8));
  input.spec.shaping.malleable = 0.5;
  const LoadedScenario loaded = LoadedWithOtherSettings(input);
  const EpisodeJobs episode = Must(JobsOf(loaded, {.window = {.num_jobs = 5}}));
  ExpectACopyOfTheSettings(*episode.scenario, *loaded.scenario);
  const Workload& workload = episode.scenario->workload;
  EXPECT_EQ(workload.jobs.size(), 5);
  EXPECT_EQ(workload.file, input.spec.workload);
  EXPECT_EQ(workload.calendar.value().unix_start, 1700000000);
}

TEST(EpisodeJobs, APinnedEpisodeKeepsAllOptions) {
  const LoadedScenario loaded = LoadedWithOtherSettings(OnFlatMachine(8, BusyLog(20, 8)));
  const auto pinned = PinEpisode(loaded, {.seed = 1}, {});
  ExpectACopyOfTheSettings(*Must(JobsOf(*pinned, {.seed = 1})).scenario, *loaded.scenario);
}

}  // namespace
}  // namespace batchloop
