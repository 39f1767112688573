// What a run leaves when it does not come to its end.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

namespace fs = std::filesystem;

class PartialResults : public testing::Test {
 protected:
  // A short job, and then the one given.
  Words Command(const std::string& job) const {
    return {BATCHLOOP_BIN,
            "run",
            "--nodes=4",
            "--out",
            out_.path(),
            "--workload",
            inputs_.Write("jobs.json", JobList({Holds("short", 0, 4, 1), job}))};
  }
  Words Whole() const { return Command(Holds("last", 5, 1, 1)); }
  // Its second phase has a formula that fails only when it is reached.
  Words Failing() const {
    return Command(
        Flexible("evolving", 5, {1, 4},
                 App(PhaseOf(Idle(1)) + "," +
                     PhaseOf(Idle(1), 3,
                             R"json("evolving_request": "1 + sqrt(0 - phase_iteration)")json"))));
  }
  // One step that would take hours.
  Words Recording() const {
    return Command(
        Rigid(5, 4,
              App(PhaseOf(Idle(1) + R"(, {"type": "exchange", "bytes": 8, "distances": [1]})", 2e7),
                  R"("record_ranks": true)")));
  }

  void AwaitWriting(const Process& run) const {
    ASSERT_TRUE(Eventually([&] {
      std::error_code error;
      for (const auto& file :
           fs::directory_iterator(fmt::format("/proc/{}/fd", run.pid()), error)) {
        if (fs::read_symlink(file, error)
                .string()
                .starts_with(fs::canonical(out_.path()).string() + "/"))
          return fs::file_size(file, error) > 0;
      }
      return !run.running();
    }));
  }

  void ExpectPartial(const Outcome& outcome, const std::string& name = "partial") const {
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("with 1 of 2 jobs, are in " + out_ / name + "\n"));
    const Outcome check = RunBatchloop({"check", out_ / name});
    EXPECT_EQ(check.status, 0) << check.out;
    EXPECT_THAT(check.out, HasSubstr("These results are partial"));
    ASSERT_TRUE(Exists(out_ / name));
    EXPECT_THAT(ReadWholeFile(out_ / name + "/summary.json"), HasSubstr(R"("partial": true)"));
  }

  TempDir inputs_;
  TempDir out_;
};

TEST_F(PartialResults, OfAFailureSpareEarlierResultsAndGoWithTheNextWholeRun) {
  ASSERT_EQ(RunCommand(Whole()).status, 0);
  const std::string earlier = ReadWholeFile(out_ / kJobsFile);
  const ServerProcess server;
  ExpectPartial(RunCommand(Failing()));
  ExpectPartial(RunCommand(Failing() + Words{"--server", server.address()}));
  EXPECT_EQ(ReadWholeFile(out_ / kJobsFile), earlier);
  ASSERT_EQ(RunCommand(Whole()).status, 0);
  EXPECT_THAT(NamesIn(out_.path()),
              ElementsAre(kAllocationsFile, kGroupsFile, kJobsFile, kSummaryFile));
}

TEST_F(PartialResults, SpareAUsersFolderOfThatName) {
  Words into_partial = Whole();
  into_partial[4] = out_ / "partial";
  ASSERT_EQ(RunCommand(into_partial).status, 0);
  const std::string theirs = ReadWholeFile(out_ / "partial/jobs.csv");
  ExpectPartial(RunCommand(Failing()), "partial-2");
  ASSERT_EQ(RunCommand(Whole()).status, 0);
  EXPECT_EQ(ReadWholeFile(out_ / "partial/jobs.csv"), theirs);
}

TEST_F(PartialResults, AreLeftByAnInterruptAmidALongStep) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Process run(Recording());
    AwaitWriting(run);
    const Outcome outcome = run.Stop(signal);
    EXPECT_THAT(outcome.err, HasSubstr("interrupted"));
    ExpectPartial(outcome);
    EXPECT_THAT(NamesIn(out_.path()), ElementsAre("partial"));
    EXPECT_TRUE(Exists(out_ / "partial/ranks.csv"));
  }
}

TEST_F(PartialResults, AKilledRunLeavesNothingHidden) {
  Process run(Recording());
  AwaitWriting(run);
  run.Stop(SIGKILL);
  if (const int nameless = open(out_.path().c_str(), O_TMPFILE | O_RDWR, 0600); nameless >= 0) {
    close(nameless);
    EXPECT_THAT(NamesIn(out_.path()), IsEmpty());
  }
  out_.Write(".batchloop-staging-0123456789abcdef", "as on NFS");
  ASSERT_EQ(RunCommand(Whole()).status, 0);
  EXPECT_THAT(NamesIn(out_.path()),
              ElementsAre(kAllocationsFile, kGroupsFile, kJobsFile, kSummaryFile));
}

TEST_F(PartialResults, ALostServerKeepsTheFirstError) {
  ServerProcess server;
  Process run(Recording() + Words{"--server", server.address()});
  ASSERT_TRUE(Eventually(
      [&] { return !server.Logged("simulation_created", "event").empty() || !run.running(); }));
  server.process().Stop(SIGKILL);
  const Outcome outcome = run.Wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("error: server " + server.address()));
  EXPECT_THAT(NamesIn(out_.path()), IsEmpty());
}

}  // namespace
}  // namespace batchloop
