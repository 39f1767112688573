#include "server/store/format_1_files.h"

#include "server/store/format_1.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// test_state_folders.py opens a run of release 0.1.0 whose files need all the rewriting.
TEST(Format1Files, LeaveOtherFilesAsTheyAre) {
  const Bundle files = {{"jobs", JobList({Holds("j", 0, 1, 5)})},
                        {"log", SwfLog({{0, 5}})},
                        {"platform", ReadWholeFile(SourcePath("tests/data/platform.xml"))},
                        {"cut workload", R"({"jobs": [], "profiles": {)"},
                        {"cut platform", "<platform"},
                        {"empty", ""}};
  EXPECT_EQ(WithFormat1Meanings(files), files);
}

TEST(Format1Files, AJobsKeysForResourcesMeanNothing) {
  const auto job_of = [](const std::string& workload) {
    const ScenarioSpec spec{.nodes = 8, .workload = "w"};
    return Must(LoadFormat1(spec, {{"w", workload}}, {}))->scenario->workload.jobs.at(0).request;
  };
  const JobRequest listed = job_of(
      R"([{"type": "rigid", "submit_time": 0, "num_nodes": 8, "num_cores": 4, "run_time": 1}])");
  EXPECT_TRUE(listed.resources.is_default());
  const JobRequest of_batsim = job_of(R"({"profiles": {"p": {"type": "delay", "delay": 1}},
      "jobs": [{"id": 1, "subtime": 0, "res": 8, "profile": "p", "exclusive": "user"}]})");
  EXPECT_TRUE(of_batsim.resources.is_default());
  EXPECT_THAT(of_batsim.attributes, ElementsAre(std::pair("exclusive", "user")));
}

TEST(Format1Files, APlatformKeepsItsLines) {
  const std::string platform =
      ReadWholeFile(SourcePath("tests/data/cases/platform-master-host0/platform.xml"));
  const std::string rewritten = WithFormat1Meanings({{"p", platform}}).at("p");
  const size_t role = rewritten.find("compute_node");
  ASSERT_NE(role, std::string::npos);
  EXPECT_EQ(1 + std::count(rewritten.begin(), rewritten.begin() + role, '\n'), 5);
}

}  // namespace
}  // namespace batchloop
