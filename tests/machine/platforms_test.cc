#include <absl/strings/str_replace.h>

#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// Each platform needs a process of its own.
class Platform : public ::testing::Test {
 protected:
  Outcome Run(const std::string& xml, const std::string& jobs, const Words& flags = {}) {
    return RunBatchloop(Words{"run", "--platform", folder_.Write("p.xml", xml), "--workload",
                              folder_.Write("jobs.json", jobs), "--out", folder_ / "out"} +
                        flags);
  }
  std::vector<Row> Jobs() const { return ParseCsv(ReadWholeFile(folder_ / "out/jobs.csv")); }

  void ExpectRefusal(const std::string& xml, const std::string& jobs, const std::string& words,
                     const Words& flags = {}) {
    const Outcome outcome = Run(xml, jobs, flags);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("p.xml"), HasSubstr(words)));
    EXPECT_FALSE(Exists(folder_ / "out"));
  }

  TempDir folder_;
};

std::string Zone(const std::string& content) {
  return "<platform version='4.1'>\n<zone id='z' routing='Full'>\n" + content +
         "\n</zone></platform>";
}

std::string Computes() {
  return Rigid(0, 1,
               App(PhaseOf(R"({"type": "cpu", "flops": 12e9, "computation_pattern": "uniform"})")));
}

std::string Talks(uint32_t nodes, const std::string& pattern = "all_to_all") {
  return Rigid(0, nodes,
               App(PhaseOf(R"({"type": "cpu", "bytes": 1e10, "communication_pattern": ")" +
                           pattern + "\"}")));
}

TEST_F(Platform, NeedsNoDoctypeAndNumbersUnequalHostsInNaturalOrder) {
  const std::string xml =
      "\xef\xbb\xbf" + Zone("<host id='n10' speed='1Gf'/><host id='n2' speed='4Gf'/>");
  ASSERT_EQ(Run(xml, JobList({Computes(), Computes()})).status, 0);
  EXPECT_THAT(Column(Jobs(), "finish_time"), ElementsAre(3, 12));
}

TEST_F(Platform, AFaultThatSimGridFindsNamesTheUsersLine) {
  ExpectRefusal(Zone("\n\n<host id='a' speed='fast'/>"), JobList({Computes()}), "p.xml:5:");
}

TEST_F(Platform, AnAbortOfSimGridIsAnError) {
  ExpectRefusal(Zone("<host id='a' speed='1Gf'/><host id='a' speed='1Gf'/>"), JobList({Computes()}),
                "'a'");
}

TEST_F(Platform, AMissingRouteIsAnError) {
  const std::string xml = Zone("<host id='a' speed='1Gf'/><host id='b' speed='1Gf'/>");
  ExpectRefusal(xml, JobList({Talks(2)}), "expected a route from a to b");
  ExpectRefusal(xml, JobList({Talks(2)}), "expected a route from a to b", {"--engine", "simgrid"});
}

TEST_F(Platform, ATopologyNeedsEnoughHosts) {
  ExpectRefusal(Zone("<cluster id='c' prefix='n' suffix='' radical='0-3' speed='1Gf' bw='1GBps' "
                     "lat='1us' topology='TORUS' topo_parameters='4,4'/>"),
                JobList({Computes()}), "expected 16 hosts");
}

TEST_F(Platform, TracesNeedTheSimGridEngine) {
  folder_.Write("half.trace", "0 1\n2 0.5\n");
  const std::string xml = Zone("<host id='a' speed='1Gf' speed_file='half.trace'/>");
  ExpectRefusal(xml, JobList({Computes()}), "--engine simgrid");
  ASSERT_EQ(Run(xml, JobList({Computes()}), {"--engine", "simgrid"}).status, 0);
  EXPECT_NEAR(Jobs().at(0)["finish_time"], 22, 1e-6);
}

TEST_F(Platform, TheFlatMachineIsTheSameOnBothEngines) {
  const std::string reads =
      App(PhaseOf(R"({"type": "pfs_read", "bytes": 1e11, "pattern": "uniform"})"));
  const std::string jobs =
      folder_.Write("jobs.json", JobList({Talks(5), Rigid(0, 9, reads), Rigid(1, 3, reads)}));
  std::vector<std::vector<double>> ends;
  for (const char* engine : {"fast", "simgrid"}) {
    ASSERT_EQ(RunBatchloop({"run", "--nodes", "20", "--workload", jobs, "--engine", engine, "--out",
                            folder_ / "out"})
                  .status,
              0);
    ends.push_back(Column(Jobs(), "finish_time"));
  }
  EXPECT_THAT(ends[0], ::testing::Pointwise(DoubleNear(1e-6), ends[1]));
}

TEST_F(Platform, ThoseOfRealUsersRunAlikeOnBothEnginesOrAreRefused) {
  const std::string folder = OutsideDataPath("platforms/");
  if (!Exists(folder)) GTEST_SKIP() << "there is no " << folder;
  for (const char* name : {"pollard-fattree-288.xml", "pollard-dragonfly-3-3-4-8.xml"}) {
    ExpectRefusal(ReadWholeFile(folder + name), JobList({Talks(8)}), "expected");
  }
  for (const char* name :
       {"pollard-fattree-72.xml", "pollard-dragonfly-3-3-4-2.xml", "pollard-torus-4-8-9.xml"}) {
    for (const char* pattern : {"all_to_all", "gather", "ring"}) {
      ASSERT_EQ(Run(ReadWholeFile(folder + name), JobList({Talks(37, pattern)})).status, 0) << name;
      const double fast = Jobs().at(0)["finish_time"];
      ASSERT_EQ(
          Run(ReadWholeFile(folder + name), JobList({Talks(37, pattern)}), {"--engine", "simgrid"})
              .status,
          0);
      EXPECT_NEAR(fast, Jobs().at(0)["finish_time"], 1e-6 * fast) << name << ' ' << pattern;
    }
  }
}

}  // namespace
}  // namespace batchloop
