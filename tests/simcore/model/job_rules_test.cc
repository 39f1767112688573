#include "simcore/model/job_rules.h"

#include "simcore/formats/scenario_reader.h"
#include "simcore/workload/writers.h"
#include "tests/support/declared_values.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TEST(JobRules, ShortFormsAreResolved) {
  JobRequest request{.walltime = 0, .nodes = {.min = 4}, .preferred_nodes = 9};
  EXPECT_TRUE(ValidateRequest(request).ok());
  EXPECT_EQ(request, (JobRequest{.nodes = {4, 4}, .preferred_nodes = 4}));
}

TEST(JobRules, AJobListAndASubmissionObeyOneRule) {
  const char* const rule = "bandwidth_share: expected a number from 1e-06 to 1, found 2";
  const TestScenario listed =
      OnFlatMachine(4, JobList({Holds("a", 0, 1, 10, R"("bandwidth_share": 2)")}));
  EXPECT_BAD_INPUT(listed.Open().status(), rule);
  const auto simulation = Must(OnFlatMachine(4, SwfLog({{0, 10}})).Open());
  const SubmitJob submit{.request = {.nodes = {1, 1}, .bandwidth_share = 2}, .run_time = 1};
  EXPECT_BAD_INPUT(TryStep(*simulation, {submit}), rule);
}

TEST(JobRules, EveryFieldSurvivesAJobList) {
  JobRequest request = WithEveryFieldChanged();
  request.dependencies = {"other"};
  const Workload written{
      {}, {{.request = {.id = "other", .nodes = {1, 1}}}, {.request = request, .run_time = 1}}};
  const TestScenario scenario = OnFlatMachine(4, WriteJobList(written));
  BundleSource source(scenario.files);
  EXPECT_EQ(Must(ReadInputs(scenario.spec, source)).scenario.workload.jobs.at(1).request, request);
}

}  // namespace
}  // namespace batchloop
