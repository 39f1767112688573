#include <cmath>

#include "simcore/local/loaded_scenario.h"
#include "simcore/workload/writers.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

Workload Prepared(const TestScenario& scenario) {
  BundleSource source(scenario.files);
  return Must(PrepareWorkload(scenario.spec, source)).workload;
}

TEST(Shaping, CutsAWindowAndScalesItsLoad) {
  TestScenario scenario = OnFlatMachine(4, BusyLog(10, 4));
  scenario.spec.shaping = {.from_seconds = 40, .to_seconds = 100, .load = 2};
  EXPECT_THAT(Column(RunPolicy(scenario).Table(), "submission_time"), ElementsAre(40, 50, 60));
}

TEST(Shaping, TakesDatesOnTheLogsOwnCalendar) {
  // The log starts at midnight in Paris, and has a job every hour.
  const std::string rows = SwfLog({{0, 5}, {3600, 5}, {7200, 5}, {10800, 5}});
  const std::string header = "; UnixStartTime: 1709247600\n";
  const auto kept = [](const std::string& log, const std::string& from,
                       const std::string& to = "") {
    TestScenario scenario = OnFlatMachine(4, log);
    scenario.spec.shaping = {.from_date = from, .to_date = to};
    return Column(RunPolicy(scenario).Table(), "job_id");
  };
  const std::string in_paris = header + "; TimeZoneString: Europe/Paris\n" + rows;
  EXPECT_THAT(kept(in_paris, "2024-03-01 01:00", "1 Mar 2024 03:00"), ElementsAre(2, 3));
  EXPECT_THAT(kept(in_paris, "2024-03-01T01:00:00Z"), ElementsAre(3, 4));
  EXPECT_THAT(kept(header + "; TimeZone: 3600\n" + rows, "2024-03-01 02:00"), ElementsAre(3, 4));
  EXPECT_THAT(kept(header + rows, "2024-03-01 02:00"), ElementsAre(4));
  const std::string with_path = header + "; TimeZoneString: /etc/localtime\n" + rows;
  for (const auto& [log, date, message] :
       {std::tuple{rows, "2024-03-01", "clock has none"},
        {in_paris, "01/03/2024", "day/month"},
        {in_paris, "2025-03-01", "from 2024-03-01T00:00:00 to 2024-03-01T03:00:00"},
        {with_path, "2024-03-01", "is not known"}}) {
    TestScenario scenario = OnFlatMachine(4, log);
    scenario.spec.shaping.from_date = date;
    EXPECT_BAD_INPUT(scenario.Open(), message);
  }
}

TEST(Shaping, FitsSizesThatCountHostsOrGpus) {
  const auto size = [](const std::string& column, const MachineOptions& machine) {
    TestScenario scenario = OnFlatMachine(16, "submit_time,run_time," + column + "\n0,5,6\n");
    scenario.spec.machine = machine;
    return RunPolicy(scenario).Table().at(0)["requested_number_of_resources"];
  };
  EXPECT_EQ(size("num_nodes", {.cores = 4}), 6);
  EXPECT_EQ(size("num_nodes", {.cores = 4, .allocate = Allocate::kCores}), 24);
  EXPECT_EQ(size("gpu_num", {.cores = 32, .gpus = 4}), 2);
  EXPECT_EQ(size("gpu_num", {}), 6);
}

TEST(Shaping, MakesASeededShareFlexible) {
  TestScenario scenario = OnFlatMachine(64, BusyLog(100, 32));
  scenario.spec.shaping = {.moldable = 0.1, .malleable = 0.3, .evolving = 0.2};
  const Workload workload = Prepared(scenario);
  std::vector<int> counts(4);
  for (const Job& job : workload.jobs) ++counts.at(Raw(job.request.type));
  EXPECT_THAT(counts, ElementsAre(40, 10, 30, 20));
  scenario.spec.episode.seed = 1;
  EXPECT_NE(WriteJobList(Prepared(scenario)), WriteJobList(workload));
}

TEST(Shaping, AFlexibleJobTakesItsLoggedTimeAtItsLoggedSize) {
  TestScenario scenario = OnFlatMachine(16, SwfLog({{0, 600, 16}}));
  scenario.spec.shaping.malleable = 1;
  const Row row = RunPolicy(scenario).Table().at(0);
  EXPECT_NEAR(row["execution_time"], 600, 1e-9);
  EXPECT_EQ(row["requested_number_of_resources"], 4);
  EXPECT_EQ(row["max_number_of_resources"], 61);
}

TEST(Shaping, AnExactEstimateIsTheTimeAlone) {
  TestScenario scenario =
      OnFlatMachine(2, JobList({Rigid(0, 2, Sleeps(3, 4)), Holds("a", 0, 1, 7)}));
  scenario.spec.shaping.estimates = Estimates::kExact;
  EXPECT_THAT(Column(RunPolicy(scenario).Table(), "estimate"), ElementsAre(12, 7));
}

// The means of: being serial, log2 size, log run time, and log(1 + the gap to the next).
std::vector<double> Traits(const std::vector<Job>& jobs) {
  std::vector<double> sums(4);
  for (size_t i = 1; i < jobs.size(); ++i) {
    sums[0] += jobs[i].request.nodes.min == 1 ? 1 : 0;
    sums[1] += std::log2(jobs[i].request.nodes.min);
    sums[2] += std::log(jobs[i].run_time);
    sums[3] += std::log1p(jobs[i].request.submit_time - jobs[i - 1].request.submit_time);
  }
  for (double& sum : sums) sum /= static_cast<double>(jobs.size() - 1);
  return sums;
}

TEST(Generators, LublinsModelResemblesItsAuthorsOwnTrace) {
  const std::string trace = OutsideDataPath("traces/lublin_256.swf");
  if (!HasOutsideData("traces/lublin_256.swf")) GTEST_SKIP() << "there is no " << trace;
  const std::vector<double> theirs =
      Traits(Prepared(OnFlatMachine(256, ReadWholeFile(trace))).jobs);
  const std::vector<double> ours = Traits(
      Prepared({{.nodes = 256, .shaping = {.generate = Generator::kLublin, .jobs = 50000}}}).jobs);
  for (size_t i = 0; i < ours.size(); ++i) EXPECT_NEAR(ours[i], theirs[i], 0.04 * theirs[i]) << i;
}

TEST(Generators, TrainingJobsUseGpusAndSurviveFailures) {
  const TestScenario scenario{{.nodes = 16,
                               .failures = {.mtbf = 1e5, .max_requeues = 99},
                               .shaping = {.generate = Generator::kDeepLearning, .jobs = 20}}};
  const Results results = RunPolicy(scenario, "malleable-pref");
  EXPECT_EQ(results.summary.completed, 20U);
  EXPECT_GT(results.summary.requeues, 0U);
  EXPECT_EQ(results.Table(kAllocationsFile).at(0)["gpus_per_node"], 4);
}

}  // namespace
}  // namespace batchloop
