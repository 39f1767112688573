#include "simcore/formats/scenario_reader.h"

#include <absl/strings/str_replace.h>

#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

absl::StatusOr<Inputs> Read(const TestScenario& scenario) {
  BundleSource source(scenario.files);
  return ReadInputs(scenario.spec, source);
}

absl::StatusOr<Inputs> ReadJob(const std::string& job) {
  return Read(OnFlatMachine(4, JobList({job})));
}

std::string Waits(const std::string& formula) {
  return App(PhaseOf(R"({"type": "idle", "pattern": "uniform", "delay": ")" + formula + "\"}"));
}

TEST(JobList, NumbersJobsInTheOrderOfSubmission) {
  const Inputs inputs =
      Must(Read(OnFlatMachine(4, JobList({Rigid(9, 1, Sleeps(1)), Rigid(2, 3, Sleeps(1))}))));
  const JobRequest& first = inputs.scenario.workload.jobs.at(0).request;
  EXPECT_EQ(first.id, "0");
  EXPECT_EQ(first.nodes.min, 3U);
}

TEST(JobList, ReadsKeysAndEnumsInAnyLetterCase) {
  const std::string job = absl::StrReplaceAll(Flexible("MALLEABLE", 0, {1, 2}, Sleeps(1)),
                                              {{"submit_time", "Submit_Time"}, {"idle", "Idle"}});
  const Inputs inputs = Must(ReadJob(job));
  EXPECT_EQ(inputs.scenario.workload.jobs.at(0).request.type, JobType::kMalleable);
  EXPECT_THAT(inputs.warnings, IsEmpty());
}

TEST(JobList, WarnsOfAnUnknownKeyAndNamesTheNearest) {
  EXPECT_THAT(
      Must(ReadJob(Rigid(0, 1, Sleeps(1), R"("waltime": 5)"))).warnings,
      ElementsAre(AllOf(HasSubstr("jobs[0]: unknown key \"waltime\""), HasSubstr("\"walltime\""))));
}

TEST(JobList, NamesThePlaceOfAFaultAndWhatWasExpected) {
  EXPECT_BAD_INPUT(ReadJob(Rigid(0, 0, Sleeps(1))),
                   "workload: jobs[0].num_nodes: expected a whole number from 1");
  EXPECT_BAD_INPUT(ReadJob(Flexible("elastic", 0, {1, 2}, Sleeps(1))),
                   "jobs[0].type: expected one of rigid,");
  EXPECT_BAD_INPUT(ReadJob(Flexible("moldable", 0, {3, 2}, Sleeps(1))), "jobs[0].num_nodes_max");
  EXPECT_BAD_INPUT(ReadJob(Rigid(0, 1, Waits("2 * num_node"))),
                   "delay: unknown variable \"num_node\"");
  EXPECT_BAD_INPUT(ReadJob(Rigid(0, 1, "\"absent.json\"")), "expected a file \"absent.json\"");
  EXPECT_BAD_INPUT(ReadJob("\n\n{\"type\" 1}"), "workload:3: expected JSON");
  EXPECT_BAD_INPUT(Read(OnFlatMachine(1, "{\"jobs\": [{\"a file that ends amid a character \xF0")),
                   "Invalid encoding");
}

TEST(JobList, KeepsEveryDigitOfAnArgumentUnlessToldToRound) {
  TestScenario scenario = OnFlatMachine(
      1, JobList({Rigid(0, 1, Waits("n * 1e9"), R"("arguments": {"n": 0.0000012345})")}));
  EXPECT_DOUBLE_EQ(RunPolicy(scenario).summary.makespan, 1234.5);
  scenario.spec.round_arguments = true;
  EXPECT_DOUBLE_EQ(RunPolicy(scenario).summary.makespan, 1000);
}

TEST(JobList, TakesIntegersPast64Bits) {
  const auto job =
      Rigid(0, 1, Waits("flops / 1e20"), R"("arguments": {"flops": 300000000000000000000})");
  EXPECT_EQ(RunPolicy(OnFlatMachine(1, JobList({job}))).summary.makespan, 3);
}

TEST(Inputs, MayBeGzippedAndStartWithAByteOrderMark) {
  const std::string zipped =
      RunCommand({"gzip"}, "\xef\xbb\xbf" + JobList({Rigid(0, 1, Sleeps(1))})).out;
  EXPECT_THAT(Must(Read(OnFlatMachine(4, zipped))).scenario.workload.jobs, SizeIs(1));
  EXPECT_BAD_INPUT(Read(OnFlatMachine(4, zipped.substr(0, 30))), "expected whole gzip data");
}

TEST(Inputs, AreLookedForAboveTheConfiguration) {
  const TempDir project;
  project.Write("data/input/jobs.json", JobList({Rigid(0, 1, "\"/data/app.json\"")}));
  project.Write("data/app.json", Sleeps(1));
  const std::string config =
      project.Write("data/input/config.json",
                    R"({"jobs_file": "data/input/jobs.json", "scheduling_interval": 1})");
  DiskSource disk;
  EXPECT_THAT(Must(ReadInputs({.config = config, .nodes = 1}, disk)).scenario.workload.jobs,
              SizeIs(1));
}

TEST(Configuration, MustLetTheSchedulerBeCalled) {
  TestScenario scenario = OnFlatMachine(1, JobList({})).Configure("");
  scenario.files["config.json"] = "{}";
  EXPECT_BAD_INPUT(Read(scenario), "expected a scheduling_interval");
}

TEST(Configuration, CannotNameAResultTwice) {
  EXPECT_BAD_INPUT(
      Read(OnFlatMachine(1, JobList({})).Configure(R"("job_statistics": "out/jobs.csv")")),
      "a name that no other result has");
}

}  // namespace
}  // namespace batchloop
