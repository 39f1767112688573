// ElastiSim calls its scheduler for each event of an instant, and `fcfs-grow` decides as it does.

#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// Two jobs of 4 nodes that both end at 100, and one for 2 to 8 nodes.
TestScenario TwoEndsAndAMoldableJob(double submit_time) {
  return OnFlatMachine(8, JobList({Holds("a", 0, 4, 100), Holds("b", 0, 4, 100),
                                   Flexible("moldable", submit_time, {2, 8}, Sleeps(10))}));
}

std::string NodesOfLastJob(const TestScenario& scenario, const std::string& policy = "fcfs-grow") {
  return RunPolicy(scenario, policy).Table().back().Text("allocated_resources");
}

TEST(FcfsGrow, GivesAMoldableJobTheNodesOfTheFirstEndOfAnInstant) {
  const TempDir out;
  const std::string config = SourcePath("tests/data/cases/elastisim-same-instant-ends/config.json");
  ASSERT_EQ(RunBatchloop({"run", config, "--policy", "fcfs-grow", "--out", out.path()}).err, "");
  const Row job = ParseCsv(ReadWholeFile(out / "jobs.csv")).at(2);
  EXPECT_EQ(job["starting_time"], 100);
  EXPECT_EQ(job["finish_time"], 300);
  EXPECT_EQ(job.Text("allocated_resources"), "0-3");
}

TEST(FcfsGrow, HearsOfASubmissionAfterTheEndsOfItsInstant) {
  EXPECT_EQ(NodesOfLastJob(TwoEndsAndAMoldableJob(100)), "0-7");
}

TEST(FcfsGrow, SeesAllEndsTogetherWhereAnInstantHasOneCall) {
  EXPECT_EQ(NodesOfLastJob(TwoEndsAndAMoldableJob(30).Configure(R"("min_scheduling_interval": 1)")),
            "0-7");
}

TEST(Fcfs, SeesAllEndsOfAnInstantTogether) {
  EXPECT_EQ(NodesOfLastJob(TwoEndsAndAMoldableJob(30), "fcfs"), "0-7");
}

}  // namespace
}  // namespace batchloop
