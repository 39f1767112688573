// Commands replace and remove only what an earlier one has written.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "clients/bridges/common/kept_log.h"
#include "simcore/output/checksum.h"
#include "simcore/results/result_directory.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

namespace fs = std::filesystem;

class OwnFiles : public testing::Test {
 protected:
  Outcome Simulate(const Words& flags = {}) const {
    return RunBatchloop(Words{"run", "--workload", log_, "--nodes", "4", "--out", out_.path()} +
                        flags);
  }

  Bundle Contents() const {
    Bundle files;
    for (const std::string& name : NamesIn(out_.path())) files[name] = ReadWholeFile(out_ / name);
    return files;
  }

  void ExpectRefusal(const std::function<Outcome()>& command, const std::string& words) const {
    const Bundle before = Contents();
    const Outcome outcome = command();
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(words), HasSubstr("choose another --")));
    EXPECT_EQ(Contents(), before);
  }

  TempDir inputs_;
  TempDir out_;
  std::string log_ = inputs_.Write("log", BusyLog(10, 4));
};

TEST_F(OwnFiles, ARunRefusesAUsersFileOfAnyNameThatItWrites) {
  const ServerProcess server;
  const std::string config = inputs_.Write(
      "config.json", R"({"scheduling_interval": 10, "job_statistics": "data/table.csv"})");
  for (const char* name : {kJobsFile, kAllocationsFile, kSummaryFile, kUsageFile, "table.csv"}) {
    out_.Write(name, "mine");
    const Words flags = {config, "--policy", "fcfs", "--sample-every", "10"};
    ExpectRefusal([&] { return Simulate(flags); }, out_ / name);
    ExpectRefusal(
        [&] {
          return Simulate(flags + Words{"--server", server.address()});
        },
        out_ / name);
    fs::remove(out_ / name);
  }
}

TEST_F(OwnFiles, ARunRefusesItsInputUnderAnyName) {
  const std::string input = out_.Write(kJobsFile, ReadWholeFile(log_));
  fs::create_symlink(input, inputs_ / "soft");
  fs::create_hard_link(input, inputs_ / "hard");
  for (const std::string& name : {input, inputs_ / "soft", inputs_ / "hard"}) {
    log_ = name;
    ExpectRefusal([&] { return Simulate(); }, "would replace the input");
  }
  const std::string config =
      out_.Write("config.json", R"({"scheduling_interval": 10, "jobs_file": "jobs.csv"})");
  ExpectRefusal(
      [&] {
        return RunBatchloop({"run", config, "--policy=fcfs", "--nodes=4", "--out", out_.path()});
      },
      "would replace the input");
}

TEST_F(OwnFiles, ARunReplacesAnEarlierOneUnlessThatHasBeenEdited) {
  const std::string config =
      inputs_.Write("config.json", R"({"scheduling_interval": 10, "job_statistics": "table.csv"})");
  ASSERT_EQ(Simulate({config, "--policy", "fcfs", "--sample-every", "10"}).status, 0);
  ASSERT_EQ(Simulate().status, 0);
  EXPECT_THAT(NamesIn(out_.path()),
              ElementsAre(kAllocationsFile, kGroupsFile, kJobsFile, kSummaryFile));
  std::string edited = ReadWholeFile(out_ / kJobsFile);
  edited[edited.size() - 2] = '7';
  out_.Write(kJobsFile, edited);
  ExpectRefusal([&] { return Simulate(); }, kJobsFile);
}

TEST_F(OwnFiles, ARunLeavesAUsersFileThatItDoesNotWrite) {
  out_.Write(kUsageFile, "mine");
  for (int run = 0; run < 2; ++run) EXPECT_EQ(Simulate().status, 0);
  EXPECT_EQ(Contents()[kUsageFile], "mine");
}

TEST_F(OwnFiles, ARunKnowsTheResultsOfTheFirstRelease) {
  fs::copy(SourcePath("tests/data/stored/0.1.0/results"), out_.path());
  out_.Write(kRanksFile, "mine");
  const std::string jobs = ReadWholeFile(out_ / kJobsFile);
  out_.Write(kJobsFile, "mine");
  ExpectRefusal([&] { return Simulate(); }, kJobsFile);
  out_.Write(kJobsFile, jobs);
  EXPECT_EQ(Simulate().status, 0);
  EXPECT_THAT(NamesIn(out_.path()),
              ElementsAre(kAllocationsFile, kGroupsFile, kJobsFile, kRanksFile, kSummaryFile));
}

TEST_F(OwnFiles, TheSummaryEndsWithTheChecksumsOfAllOtherFiles) {
  Checksum known;
  known.Add("123456789");
  EXPECT_EQ(known.crc32, 0xcbf43926);
  log_ = inputs_.Write(
      "jobs.json",
      JobList({Rigid(
          0, 4,
          App(PhaseOf(Idle(1) + R"(, {"type": "exchange", "bytes": 8, "distances": [1]})", 3000),
              R"("record_ranks": true)"))}));
  ASSERT_EQ(Simulate().status, 0);
  const Bundle local = Contents();
  const auto summary = nlohmann::ordered_json::parse(local.at(kSummaryFile));
  EXPECT_FALSE(summary.contains("partial"));
  ASSERT_THAT(summary.back(), SizeIs(4));
  for (const char* name : {kJobsFile, kAllocationsFile, kGroupsFile, kRanksFile}) {
    EXPECT_EQ(summary.at("files").at(name).at("bytes"), local.at(name).size());
    EXPECT_EQ(summary.at("files").at(name).at("crc32"), ChecksumOf(out_ / name)->crc32);
  }
  const ServerProcess server;
  ASSERT_EQ(Simulate({"--server", server.address()}).status, 0);
  EXPECT_TRUE(Contents() == local);
}

TEST_F(OwnFiles, AFileThatAppearsDuringTheRunIsKeptAndSoAreTheResults) {
  const auto results = Must(ResultDirectory::Open(out_.path()));
  Must(results->BeginFile(kJobsFile));
  Must(results->Append("ours"));
  out_.Write(kJobsFile, "mine");
  EXPECT_FAILS(results->Commit(), kFailedPrecondition,
               "the results are in " + out_ / "new-results");
  EXPECT_EQ(ReadWholeFile(out_ / kJobsFile), "mine");
  EXPECT_EQ(ReadWholeFile(out_ / "new-results/jobs.csv"), "ours");
}

TEST_F(OwnFiles, AReplayRefusesAUsersFileAndTellsOfAnUnfinishedJournal) {
  const Words replay = {"replay", SourcePath("tests/data/stored/0.1.0/state/simulations/swf-half"),
                        "--out", out_.path()};
  out_.Write(kJobsFile, "mine");
  ExpectRefusal([&] { return RunBatchloop(replay); }, kJobsFile);
  fs::remove(out_ / kJobsFile);
  EXPECT_THAT(RunBatchloop(replay).out, HasSubstr("These results are partial"));
  EXPECT_THAT(Contents()[kSummaryFile], HasSubstr(R"("partial": true)"));
}

TEST_F(OwnFiles, AWorkloadTouchesOnlyItsOwnFile) {
  ASSERT_EQ(Simulate({"--sample-every", "10"}).status, 0);
  for (const std::string name : {"x.swf", "x.json"}) {
    const auto convert = [&](const std::string& from) {
      return RunBatchloop({"workload", "convert", from, "--out", out_ / name});
    };
    for (int time = 0; time < 2; ++time) EXPECT_EQ(convert(log_).status, 0);
    EXPECT_EQ(RunBatchloop({"workload", "inspect", out_ / name}).err, "");
    ExpectRefusal([&] { return convert(out_ / name); }, "would replace the input");
    out_.Write(name, ReadWholeFile(out_ / name) + "\n");
    ExpectRefusal([&] { return convert(log_); }, name);
  }
  ExpectRefusal(
      [&] {
        return RunBatchloop(
            {"workload", "generate", "lublin", "--nodes=8", "--out", out_ / kSummaryFile});
      },
      kSummaryFile);
  EXPECT_TRUE(Exists(out_ / kUsageFile));
}

TEST_F(OwnFiles, AWorkloadKnowsThoseOfTheFirstRelease) {
  for (const char* name : {"generated.swf", "generated.json"}) {
    fs::copy(SourcePath("tests/data/stored/0.1.0/workloads/") + name, out_.path());
    EXPECT_EQ(RunBatchloop({"workload", "convert", log_, "--out", out_ / name}).status, 0) << name;
  }
}

TEST_F(OwnFiles, ASchedulersLogReplacesOnlyAnEarlierOne) {
  const Words slurm = {"--scheduler", "slurm:" + inputs_.Write("slurm.conf", ""),
                       "--scheduler-log"};
  const std::string notes = out_.Write("notes", "mine");
  ExpectRefusal([&] { return Simulate(slurm + Words{notes}); }, "notes");
  ExpectRefusal([&] { return Simulate(slurm + Words{log_}); }, "would replace the input");
  ExpectRefusal([&] { return Simulate(slurm + Words{out_ / kJobsFile}); },
                "a result has this name");
  for (const char* log : {"first", "second"}) {
    EXPECT_OK(ExpectRoomForLog(out_ / "log", {}));
    EXPECT_OK(KeepLog(out_ / "log", log));
  }
  EXPECT_THAT(Contents()["log"], testing::EndsWith("\nsecond"));
  EXPECT_FAILS(KeepLog(out_ / "notes", "late"), kFailedPrecondition, "notes-2");
  EXPECT_EQ(Contents()["notes"], "mine");
}

}  // namespace
}  // namespace batchloop
