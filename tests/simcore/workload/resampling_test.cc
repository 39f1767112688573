#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "simcore/local/loaded_scenario.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr double kResampledDay = 86400;
constexpr double kResampledWeek = 7 * kResampledDay;

// Each of six users submits a job a day, which depends on that of the day before. The job of user 2
// on day 9 has the id 902.
TestScenario DailyJobs(int days, const std::vector<std::string>& others = {}) {
  std::vector<std::string> jobs = others;
  for (int day = 0; day < days; ++day) {
    for (int user = 0; user < 6; ++user) {
      const int id = 100 * day + user;
      std::string more = fmt::format(R"("user": "u{}", "recorded_wait": 5)", user);
      if (day > 0) more += fmt::format(R"(, "dependencies": ["{}"])", id - 100);
      jobs.push_back(
          Holds(std::to_string(id), (100 + day) * kResampledDay + 600 * user, 1, 60, more));
    }
  }
  TestScenario scenario = OnFlatMachine(4, JobList(jobs));
  scenario.spec.shaping.resample = Resample::kWeeks;
  return scenario;
}

std::map<std::string, Job> JobsByIdOf(const TestScenario& scenario) {
  BundleSource source(scenario.files);
  const auto loaded = Must(LoadScenario(scenario.spec, source));
  const EpisodeJobs episode = Must(JobsOf(*loaded, scenario.spec.episode));
  std::map<std::string, Job> jobs;
  for (const Job& job : episode.jobs) jobs[job.request.id] = job;
  return jobs;
}

// How far resampling moves each job, by its id.
std::map<std::string, double> MovesIn(TestScenario scenario) {
  const std::map<std::string, Job> moved = JobsByIdOf(scenario);
  scenario.spec.shaping.resample = Resample::kNone;
  std::map<std::string, double> moves;
  for (const auto& [id, job] : JobsByIdOf(scenario))
    moves[id] = moved.at(id).request.submit_time - job.request.submit_time;
  return moves;
}

TEST(Resampling, MovesEachUserByWholeWeeksAroundTheEnd) {
  TestScenario scenario = DailyJobs(31);
  std::set<std::map<std::string, double>> outcomes;
  for (uint64_t seed = 0; seed < 5; ++seed) {
    scenario.spec.episode.seed = seed;
    const std::map<std::string, double> moves = MovesIn(scenario);
    EXPECT_EQ(moves, MovesIn(scenario));
    outcomes.insert(moves);
    for (int user = 0; user < 6; ++user) {
      const double first = moves.at(std::to_string(100 + user));
      EXPECT_EQ(std::fmod(first, kResampledWeek), 0);
      for (int day = 1; day < 28; ++day) {
        const bool wraps = day * kResampledDay + first >= 4 * kResampledWeek + (user == 0);
        EXPECT_EQ(moves.at(std::to_string(100 * day + user)),
                  first - (wraps ? 4 * kResampledWeek : 0));
      }
      EXPECT_EQ(moves.at(std::to_string(3000 + user)), 0);  // past the last whole week
    }
  }
  EXPECT_EQ(outcomes.size(), 5);
}

TEST(Resampling, NoJobWaitsForOneThatNowComesLater) {
  const TestScenario scenario = DailyJobs(31);
  size_t dependencies = 0;
  for (const auto& [id, job] : JobsByIdOf(scenario))
    dependencies += job.request.dependencies.size();
  EXPECT_GE(dependencies, 6 * 28);
  const Results results = RunPolicy(scenario);
  EXPECT_EQ(results.summary.completed, 6 * 31);
  EXPECT_EQ(results.summary.mean_waiting_time, 0);
  EXPECT_FALSE(results.summary.mean_recorded_waiting_time);
  EXPECT_EQ(Violations(results), std::vector<std::string>());
}

TEST(Resampling, AWeekIsShorterAtAHigherLoad) {
  TestScenario scenario = DailyJobs(31);
  const std::map<std::string, double> plain = MovesIn(scenario);
  scenario.spec.shaping.load = 2;
  for (const auto& [id, move] : MovesIn(scenario)) EXPECT_EQ(move, plain.at(id) / 2) << id;
}

TEST(Resampling, AJobFromLongBeforeAnExportAddsNoWeeks) {
  std::map<std::string, double> moves =
      MovesIn(DailyJobs(31, {Holds("old", 0, 1, 60, R"("recorded_wait": 9e6)")}));
  EXPECT_EQ(moves.extract("old").mapped(), 0);
  EXPECT_EQ(moves, MovesIn(DailyJobs(31)));
}

TEST(Resampling, TheJobsOfAWarmStartStay) {
  TestScenario scenario =
      DailyJobs(31, {Holds("long", 100 * kResampledDay, 1, 9e5, R"("recorded_wait": 0)")});
  scenario.spec.shaping.from_seconds = 2.5 * kResampledDay;
  scenario.spec.shaping.warm = true;
  EXPECT_EQ(MovesIn(scenario).at("long"), 0);
  EXPECT_EQ(Violations(RunPolicy(scenario)), std::vector<std::string>());
}

TEST(Resampling, NeedsTwoWeeksAndTwoUsers) {
  EXPECT_BAD_INPUT(DailyJobs(13).Open(), "two whole weeks");
  TestScenario nameless =
      OnFlatMachine(1, JobList({Holds("a", 0, 1, 1), Holds("b", 3 * kResampledWeek, 1, 1)}));
  nameless.spec.shaping.resample = Resample::kWeeks;
  EXPECT_BAD_INPUT(nameless.Open(), "do not name two users");
}

}  // namespace
}  // namespace batchloop
