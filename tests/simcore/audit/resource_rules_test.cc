#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>
#include <random>

#include "simcore/audit/suitability.h"
#include "simcore/model/features.h"
#include "tests/support/shared_nodes_run.h"

namespace batchloop {
namespace {

// Rows count from 0, below the header.
void SetCell(std::string& table, size_t row, const std::string& column, const std::string& value) {
  std::vector<std::string> lines = absl::StrSplit(table, '\n');
  const std::vector<std::string> names = absl::StrSplit(lines.front(), ',');
  std::vector<std::string> cells = absl::StrSplit(lines.at(row + 1), ',');
  cells.at(std::ranges::find(names, column) - names.begin()) = value;
  lines[row + 1] = absl::StrJoin(cells, ",");
  table = absl::StrJoin(lines, "\n");
}

TEST(CheckOfResources, FindsEachKindOfViolation) {
  const Results honest = RunOnSharedNodes();
  EXPECT_THAT(Violations(honest), IsEmpty());
  const struct {
    const char* file;
    size_t row;
    const char *column, *value, *words;
  } forgeries[] = {
      {kMachineFile, 2, "cores", "9", "takes node 2 to 10 cores at 0, of the 9"},
      {kMachineFile, 2, "gpus", "0", "takes node 2 to 1 GPUs"},
      {kMachineFile, 2, "memory", "1207959551", "takes node 2 to 1207959552 bytes"},
      // Only together with the memory of the suspended job.
      {kMachineFile, 0, "memory", "805306367", "takes node 0 to 805306368 bytes of memory at 10"},
      {kMachineFile, 1, "resources", "0", "does not have each of the 3 resources once"},
      {kMachineFile, 2, "gpu_type", "v100", "without GPUs of its type \"A100\""},
      // Each node has one of the choices, but not the same one.
      {kMachineFile, 2, "features", "old", "runs on 1-2 at 0, without its features \"[old|new]\""},
      {kJobsFile, 0, "features", "ib&new", "without its features"},
      {kJobsFile, 2, "partition", "debug", "outside its partition \"debug\""},
      {kJobsFile, 1, "exclusive", "1", "is exclusive, but lacks whole nodes"},
      {kJobsFile, 2, "requested_cores", "6", "has 5 cores at 0, but has asked for 6"},
      {kJobsFile, 2, "requested_cores_per_node", "3", "has 2 cores on a node"},
      {kJobsFile, 1, "requested_gpus", "2", "has 1 GPUs at 0"},
      {kJobsFile, 1, "allocated_gpus", "2", "not those of its start"},
      {kJobsFile, 1, "job_index", "0", "of another job"},
      {kJobsFile, 0, "suspensions", "2", "counts 2 suspensions, but suspensions.csv has 1"},
      {kJobsFile, 0, "suspended_time", "19", "counts 19 s as suspended"},
      {kJobsFile, 1, "suspended_time", "1", "counts 1 s as suspended"},
      {kJobsFile, 0, "execution_time", "120", "has an execution time of 120 s"},
      {kJobsFile, 0, "requested_time", "99", "runs for 100 s, past its walltime"},
      {kSharesFile, 1, "gpus", "0", "has 0 GPUs on a node"},
      {kSharesFile, 1, "memory", "1073741823", "has 1073741823 bytes of memory on a node"},
      {kSharesFile, 2, "memory", "134217728", "but has asked for 201326592"},
      {kSharesFile, 3, "allocated_resources", "1", "its rows in shares.csv do not make up"},
      {kSharesFile, 3, "finish_time", "39", "its rows in shares.csv do not make up"},
      {kSharesFile, 3, "allocation_index", "9", "a share that is not of one allocation"},
      {kAllocationsFile, 1, "whole_nodes", "1", "takes node 2 to 18 cores"},
      {kAllocationsFile, 1, "job_index", "2", "which is not its own"},
      {kSuspensionsFile, 0, "memory", "1", "without the nodes and the memory that it had"},
      {kSuspensionsFile, 0, "allocated_resources", "1", "without the nodes and the memory"},
      {kSuspensionsFile, 0, "finish_time", "31", "its allocations and suspensions take 121 s"},
      {kAllocationsFile, 4, "finish_time", "119", "its allocations and suspensions take 119 s"},
      {kSuspensionsFile, 0, "finish_time", "9", "a suspension with a bad time"}};
  for (const auto& [file, row, column, value, words] : forgeries) {
    Results results = honest;
    SetCell(results.files.at(file), row, column, value);
    // Without that, a file of another size would get the slack for a spreadsheet's lost digits.
    auto summary = nlohmann::ordered_json::parse(results.files.at(kSummaryFile));
    summary.erase("files");
    results.files[kSummaryFile] = summary.dump();
    EXPECT_THAT(Violations(results), Contains(HasSubstr(words))) << file << ", " << column;
  }
}

TEST(CheckOfResources, WorksOutEachFigureFromTheTables) {
  const Results honest = RunOnSharedNodes();
  for (const std::string key : {"utilization", "core_utilization", "memory_utilization",
                                "gpu_utilization", "suspensions"}) {
    Results results = honest;
    auto summary = nlohmann::ordered_json::parse(results.files.at(kSummaryFile));
    summary[key] = summary[key].get<double>() * 1.000001;
    results.files[kSummaryFile] = summary.dump();
    EXPECT_THAT(Violations(results), Contains(HasSubstr(" for " + key + ", but")));
    summary.erase(key);
    results.files[kSummaryFile] = summary.dump();
    EXPECT_THAT(Violations(results), Contains(HasSubstr("lacks " + key)));
  }
}

TEST(CheckOfResources, NeedsEachTable) {
  const Results honest = RunOnSharedNodes();
  for (const std::string name : {kMachineFile, kSharesFile, kSuspensionsFile}) {
    Results results = honest;
    results.files.erase(name);
    EXPECT_THAT(Violations(results), Contains(HasSubstr(name + " is missing")));
  }
}

TEST(CheckOfResources, AuditsWhatASpreadsheetHasSaved) {
  Results results = RunOnSharedNodes();
  for (const char* name : {kMachineFile, kSharesFile, kSuspensionsFile}) {
    absl::StrReplaceAll({{"\n", "\r\n"}, {"1073741824", "1.07374E+09"}}, &results.files.at(name));
  }
  EXPECT_THAT(Violations(results), IsEmpty());
}

TEST(CheckOfResources, KnowsTheHostsOfCores) {
  TestScenario scenario =
      OnThreeUnequalNodes(JobList({Holds("a", 0, 1, 10, R"("num_cores": 4, "features": "new")")}));
  scenario.spec.machine.allocate = Allocate::kCores;
  Results results = RunPolicy(scenario);
  EXPECT_THAT(results.files.at(kMachineFile), HasSubstr("\ng,16-31,16,2147483648,4,"));
  EXPECT_THAT(results.files.at(kSummaryFile), HasSubstr(R"("allocate": "cores")"));
  EXPECT_EQ(results.summary.core_utilization, results.summary.utilization);
  EXPECT_THAT(Violations(results), IsEmpty());
  SetCell(results.files.at(kJobsFile), 0, "features", "old");
  EXPECT_THAT(Violations(results), Contains(HasSubstr("without its features")));
}

std::string RandomExpression(std::mt19937& random, int depth) {
  std::string text;
  for (size_t terms = 1 + random() % 3; terms > 0; --terms) {
    if (!text.empty()) text += "&|,"[random() % 3];
    const size_t kind = depth > 0 ? random() % 5 : 4;
    if (kind < 2) {
      text += "(["[kind] + RandomExpression(random, depth - 1) + ")]"[kind];
    } else {
      text += "aBc"[random() % 3];
    }
    if (random() % 8 == 0) text += "*2 ";
  }
  return text;
}

TEST(CheckOfResources, ReadsFeaturesAsTheSimulatorDoes) {
  const std::vector<HostRows> hosts = {{.ids = {0, 1}, .features = {"a"}},
                                       {.ids = {1, 2}, .features = {"a", "b"}},
                                       {.ids = {2, 3}, .features = {"b", "c"}}};
  Suitability suitability(hosts);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same texts each time.
  int verdicts[2] = {};
  for (int round = 0; round < 3000; ++round) {
    const std::string text = RandomExpression(random, 2);
    if (!CheckFeatureExpression(text).ok()) continue;
    const uint32_t first = round % 2;
    bool suits = false;
    for (size_t choice = 0; choice < CountFeatureChoices(text); ++choice) {
      suits |= MeetsFeatures(text, hosts[first].features, choice) &&
               MeetsFeatures(text, hosts[first + 1].features, choice);
    }
    ++verdicts[suits ? 1 : 0];
    const NodeSet both(NodeRange{first, first + 2});
    ASSERT_EQ(suitability.FaultOf({.features = text}, both).empty(), suits) << text;
  }
  EXPECT_THAT(verdicts, testing::Each(testing::Gt(300)));
}

}  // namespace
}  // namespace batchloop
