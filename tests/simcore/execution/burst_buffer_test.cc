// Whole runs on a machine where only some nodes have a burst buffer.

#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr const char* kPlatform = R"(<platform version="4.1"><zone id="z" routing="Full">
  <host id="n0" speed="1Gf" core="2"><prop id="node_local_bb" value="true"/>
    <prop id="bb_read_bw" value="1GBps"/><prop id="bb_write_bw" value="1GBps"/></host>
  <host id="n1" speed="1Gf" core="2"/>
</zone></platform>)";
constexpr const char* kWrite = R"({"type": "bb_write", "bytes": 1e10, "pattern": "uniform"})";

class SomeBurstBuffers : public ::testing::Test {
 protected:
  Outcome Run(const std::vector<std::string>& jobs, const Words& flags) const {
    return RunBatchloop(Words{"run", "--platform", folder_.Write("platform.xml", kPlatform),
                              "--workload", folder_.Write("jobs.json", JobList(jobs)), "--out",
                              folder_ / "out"} +
                        flags);
  }

  static void ExpectRefusal(const Outcome& outcome, const std::string& reason) {
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("tasks[0]: this task expects nodes with a burst"),
                                   HasSubstr(reason)));
  }

  TempDir folder_;
};

TEST_F(SomeBurstBuffers, EveryPolicyRunsAJobOnOneAndRejectsOneThatNeedsMore) {
  for (const PolicyEntry& policy : BuiltInPolicies()) {
    // These two need a file system, and links to rewire.
    if (policy.name == "io-aware" || policy.name == "grap") continue;
    SCOPED_TRACE(policy.name);
    const Words flags = {"--policy", std::string(policy.name)};
    ASSERT_EQ(Run({Rigid(0, 1, App(PhaseOf(kWrite)))}, flags).status, 0);
    EXPECT_EQ(JsonNumber(ReadWholeFile(folder_ / "out/summary.json"), "makespan"), 10);
    EXPECT_THAT(Run({Rigid(0, 2, App(PhaseOf(kWrite)))}, flags).err,
                HasSubstr("it needs 2 nodes with the hardware that its application uses"));
    EXPECT_EQ(JsonNumber(ReadWholeFile(folder_ / "out/summary.json"), "rejected"), 1);
  }
}

TEST_F(SomeBurstBuffers, AJobCannotGrowOntoANodeWithout) {
  const std::string grows = App(PhaseOf(kWrite, 2, R"("evolving_request": "2")"));
  // The third job starts on the first node, while the second is taken.
  const std::vector<std::string> jobs = {Rigid(0, 1, Sleeps(1)), Rigid(0, 1, Sleeps(5)),
                                         Flexible("evolving", 0, {1, 2}, grows)};
  for (const char* engine : {"fast", "simgrid"}) {
    ASSERT_EQ(Run(jobs, {"--engine", engine}).status, 0);
    const std::string summary = ReadWholeFile(folder_ / "out/summary.json");
    EXPECT_EQ(JsonNumber(summary, "reconfigurations"), 0);
    EXPECT_EQ(JsonNumber(summary, "makespan"), 21);
  }
}

TEST_F(SomeBurstBuffers, TheAllocationOfCoresIsNamedWhereItHidesThem) {
  ExpectRefusal(Run({Rigid(0, 1, App(PhaseOf(kWrite)))}, {"--allocate", "cores"}),
                "--allocate cores offers none");
}

}  // namespace
}  // namespace batchloop
