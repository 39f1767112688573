#include "simcore/results/csv_file.h"
#include "simcore/results/result_directory.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TEST(Results, SummariseTheJobsThatRan) {
  const Results results =
      RunPolicy(OnFlatMachine(4, SwfLog({{100, 40, 4}, {110, 5, 2}, {120, 1, 9}, {130, -1, 1}})));
  const std::string& summary = results.files.at(kSummaryFile);
  for (const auto& [key, value] : std::map<std::string, double>{{"jobs", 3},
                                                                {"completed", 2},
                                                                {"rejected", 1},
                                                                {"skipped", 1},
                                                                {"makespan", 45},
                                                                {"mean_waiting_time", 15},
                                                                {"max_waiting_time", 30},
                                                                {"mean_turnaround_time", 37.5},
                                                                {"mean_bounded_slowdown", 2.25},
                                                                {"utilization", 170.0 / 180},
                                                                {"format_version", 1}}) {
    EXPECT_DOUBLE_EQ(JsonNumber(summary, key), value) << key;
  }
  const Row second = results.Table().at(1);
  EXPECT_EQ(second["starting_time"], 140);
  EXPECT_EQ(second["stretch"], 7);
  EXPECT_EQ(second.Text("allocated_resources"), "0-1");
}

TEST(Results, SampleTheFileSystemWithoutChangingAnyTime) {
  const std::string writes = R"({"type": "pfs_write", "bytes": 16e9, "pattern": "all_ranks"})";
  TestScenario scenario = OnGenerated(
      R"("topology": "fat_tree", "nodes": 4, "nodes_per_switch": 2, "host_latency": 0, "link_latency": 0, "write_bandwidth": "8GBps")",
      JobList({Rigid(100, 2, App(PhaseOf(Idle(2) + "," + writes, 2)))}));
  const Results unsampled = RunPolicy(scenario);
  EXPECT_FALSE(unsampled.files.contains(kUsageFile));
  scenario.spec.sample_every = 1.3;
  const Results sampled = RunPolicy(scenario);
  EXPECT_EQ(sampled.files.at(kJobsFile), unsampled.files.at(kJobsFile));
  const std::vector<Row> usage = sampled.Table(kUsageFile);
  EXPECT_DOUBLE_EQ(usage.at(2)["time"], 102.6);
  // It writes from 2 to 4 s and from 6 to 8 s.
  EXPECT_THAT(Column(usage, "write_bytes_per_second"), ElementsAre(0, 0, 8e9, 8e9, 0, 8e9, 8e9));
}

TEST(Results, KeepUsersTextAsText) {
  EXPECT_EQ(CsvCell("=cmd()"), "'=cmd()");
  EXPECT_EQ(CsvCell("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(CsvCell("-1"), "-1");
  EXPECT_EQ(CsvCell("'-1"), "''-1");
  EXPECT_EQ(CsvCell("''=a"), "'''=a");
  EXPECT_EQ(CsvCell("'a=b"), "'a=b");
  EXPECT_EQ(CsvCell("a "), "\"a \"");
}

TEST(ResultDirectory, ChangesNothingWithoutACommit) {
  const TempDir folder;
  for (const auto& [name, content] : RunPolicy(OnFlatMachine(1, BusyLog(1, 1))).files)
    folder.Write(name, content);
  const std::string old = ReadWholeFile(folder / "jobs.csv");
  for (const bool commit : {false, true}) {
    {
      const auto results = Must(ResultDirectory::Open(folder.path()));
      Must(results->BeginFile("jobs.csv"));
      Must(results->Append("new"));
      Must(results->BeginFile("summary.json"));
      if (commit) Must(results->Commit());
    }
    EXPECT_EQ(ReadWholeFile(folder / "jobs.csv"), commit ? "new" : old);
    EXPECT_THAT(NamesIn(folder.path()), SizeIs(commit ? 2 : 4));
  }
}

// Rows of one instant may come in any order, so they are compared by what they tell of.
std::vector<Row> SortedRows(const std::string& path) {
  std::vector<Row> rows = ParseCsv(ReadWholeFile(path));
  if (!rows.empty() && rows[0].cells.contains("Node")) {
    std::stable_sort(rows.begin(), rows.end(),
                     [](const Row& a, const Row& b) { return a.Text("Node") < b.Text("Node"); });
  }
  return rows;
}

TEST(ElastiSimOutputs, EqualThoseOfElastiSim) {
  const std::string expected = SourcePath("tests/data/elastisim-outputs/");
  const std::string project = SourcePath("tests/data/elastisim/malleable/");
  for (const char* engine : {"fast", "simgrid"}) {
    const TempDir folder;
    for (const std::string& name : NamesIn(project))
      folder.Write(name, ReadWholeFile(project + name));
    const std::string config = folder.Write("config.json", ReadWholeFile(expected + "config.json"));
    ASSERT_EQ(RunBatchloop({"run", config, "--policy", "fcfs-grow", "--engine", engine, "--out",
                            folder / "out"})
                  .status,
              0);
    for (const std::string& name : NamesIn(expected)) {
      if (!name.ends_with(".csv")) continue;
      const std::vector<Row> theirs = SortedRows(expected + name);
      const std::vector<Row> ours = SortedRows(folder / "out/" + name);
      ASSERT_EQ(ours.size(), theirs.size()) << name;
      for (size_t row = 0; row < theirs.size(); ++row) {
        for (const auto& [column, text] : theirs[row].cells) {
          if (ours[row].Text(column) == text) continue;
          const double value = theirs[row][column];
          ASSERT_NEAR(ours[row][column], value, 1e-5 * value + 1e-6)
              << engine << ' ' << name << ' ' << row << ' ' << column;
        }
      }
    }
  }
}

}  // namespace
}  // namespace batchloop
