#include "batchloop/v1/simulator.pb.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TEST(Command, EndsARunWithASummary) {
  const TempDir folder;
  const std::string log =
      folder.Write("log", "; MaxProcs: 2\n" + SwfLog({{0, 7200, 2}, {0, 60, 1}, {0, 5, 0}}));
  const Outcome outcome = RunBatchloop({"run", "--workload", log, "--out", folder / "out"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("2: 2 completed"), HasSubstr("1: no size"),
                                 HasSubstr("3600.0 s (1 h 00 min)")));
  EXPECT_THAT(NamesIn(folder / "out"),
              ElementsAre("allocations.csv", "groups.csv", "jobs.csv", "summary.json"));
}

TEST(Command, GivesStatusTwoForBadUsageOrInputAndWritesNothing) {
  const TempDir folder;
  const std::string log = folder.Write("log", SwfLog({{0, 1, 1}}));
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "expected a workload"},
      {{"--workload", log}, "give --nodes N or --platform FILE"},
      {{"--workload", log, "--nodes", "-1"}, "expected a whole number"},
      {{"--workload", log, "--nodes", "1", "--policy", "best"}, "expected one of"},
      {{"--workload", log, "--nodes", "1", "--server", "no address"}, "unix:PATH or HOST:PORT"},
      {{"--workload", folder / "absent"}, "No such file"}};
  for (const auto& [flags, words] : cases) {
    const Outcome outcome = RunBatchloop(Words{"run", "--out", folder / "out"} + flags);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_THAT(outcome.err, HasSubstr(words));
    EXPECT_FALSE(Exists(folder / "out"));
  }
}

TEST(Command, TakesTheScenarioFromARequestAlone) {
  const TempDir folder;
  v1::CreateSimulationRequest request;
  request.mutable_scenario()->set_workload("log");
  request.add_files()->set_name("log");
  request.mutable_files(0)->set_data("; MaxProcs: 2\n" + SwfLog({{0, 70, 2}}));
  const Words run = {"run", "--out", folder / "out", "--request"};
  const std::string file = folder.Write("request", request.SerializeAsString());
  EXPECT_THAT(RunBatchloop(run + Words{file}).out, HasSubstr("1: 1 completed"));
  EXPECT_THAT(RunBatchloop(run + Words{file, "--nodes=4"}).err, HasSubstr("the whole scenario"));
  EXPECT_THAT(RunBatchloop(run + Words{folder.Write("text", "{}")}).err, HasSubstr("binary form"));
}

TEST(Command, GivesStatusOneWithoutAServer) {
  const TempDir folder;
  const Outcome outcome =
      RunBatchloop({"run", "--workload", folder.Write("log", SwfLog({{0, 1, 1}})), "--nodes", "1",
                    "--server", "unix:" + folder / "socket", "--out", folder / "out"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr(folder / "socket"));
}

TEST(Command, LeavesNoHalfWrittenResults) {
  const TempDir folder;
  const std::string log = folder.Write("log", SwfLog(std::vector<LogJob>(2000, {0, 1, 1})));
  const Outcome outcome = RunCommand({"prlimit", "--fsize=20000", BATCHLOOP_BIN, "run",
                                      "--workload", log, "--nodes", "1", "--out", folder / "out"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write"));
  EXPECT_FALSE(Exists(folder / "out"));
}

TEST(Command, TellsOfTheLimitWhenMemoryRunsOut) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer maps more than any such limit";
#endif
  const TempDir folder;
  // The JSON parser has an allocator of its own.
  std::string numbers = "[";
  for (int i = 0; i < 10'000'000; ++i) numbers += "1,";
  const Words commands[] = {
      {"run", "--generate=lublin", "--jobs=20000000", "--out", folder / "out"},
      {"run", "--workload", folder.Write("list", numbers + "1]"), "--out", folder / "out"},
      {"workload", "generate", "lublin", "--jobs=20000000", "--out", folder / "log.swf"}};
  for (const Words& command : commands) {
    const Outcome outcome = RunCommand(Words{"prlimit", "--data=134217728", BATCHLOOP_BIN} +
                                       command + Words{"--nodes=256"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err,
                HasSubstr("out of memory: this process is limited to 128 MiB of data"));
  }
}

TEST(Demo, ShowsThatGrowingPays) {
  const TempDir out;
  ASSERT_EQ(RunCommand({SourcePath("examples/malleable/run.sh"), BATCHLOOP_BIN, out.path()}).status,
            0);
  const auto turnaround = [&out](const std::string& policy) {
    return JsonNumber(ReadWholeFile(out / policy + "/summary.json"), "mean_turnaround_time");
  };
  EXPECT_LT(turnaround("fcfs-grow"), turnaround("fcfs"));
}

}  // namespace
}  // namespace batchloop
