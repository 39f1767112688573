#include "simcore/formats/sacct_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "simcore/formats/time_text.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

const char* const kExport = R"(JobID|JobName|Submit|Start|End|Timelimit|State|NCPUS
1|solve|2024-03-13T10:00:00|2024-03-13T10:00:05|2024-03-13T10:01:05|1-00:00:00|COMPLETED|4
2_7|mesh|2024-03-13T10:00:10|2024-03-13T10:02:10|2024-03-13T10:02:40|Partition_Limit|FAILED|2
)";

Results RunExport(const std::string& text, const std::string& columns = "") {
  TestScenario scenario = OnFlatMachine(4, text);
  scenario.spec.shaping.columns = columns;
  return RunPolicy(scenario);
}

std::string Changed(const std::vector<std::pair<std::string, std::string>>& changes) {
  return absl::StrReplaceAll(kExport, changes);
}

TEST(Sacct, KeepsRecordedWaitsBesideSimulatedOnes) {
  const std::vector<Row> rows = RunExport(kExport).Table();
  EXPECT_THAT(Column(rows, "execution_time"), ElementsAre(60, 30));
  EXPECT_THAT(Column(rows, "requested_time"), ElementsAre(86400, 30));
  EXPECT_THAT(Column(rows, "waiting_time"), ElementsAre(0, 50));
  EXPECT_THAT(Column(rows, "recorded_waiting_time"), ElementsAre(5, 120));
  EXPECT_EQ(rows.at(1).Text("job_id"), "2_7");
}

TEST(Sacct, GivesTheSameResultHoweverItWasSaved) {
  const Bundle clean = RunExport(kExport).files;
  for (const std::string& text :
       {Changed({{"|", ","}}), Changed({{"|", ";"}}), Changed({{"|", "\t"}}),
        Changed({{"\n", "|\n"}}), Changed({{"\n", "\r\n\r\n"}}),
        "\xEF\xBB\xBFJobs of March\n\n" + std::string(kExport), absl::AsciiStrToLower(kExport),
        absl::AsciiStrToUpper(kExport), Changed({{"2024-03-13T", "13/03/2024 "}}),
        Changed({{"2024-03-13T", "03/13/2024 "}}), Changed({{"2024-03-13T10:00:00", "1710324000"}}),
        Changed({{"solve", "a|b|3"}}), Changed({{"solve", "two\nlines"}}),
        Changed({{"|", ","}, {"mesh", "x, y"}}), Changed({{"Partition_Limit", "UNLIMITED"}})}) {
    EXPECT_EQ(RunExport(text).files, clean) << text;
  }
}

TEST(Sacct, TakesItsColumnsFromTheUserWhereItHasNoHeader) {
  const std::string text = kExport;
  const std::string rows = text.substr(text.find('\n') + 1);
  EXPECT_BAD_INPUT(OnFlatMachine(4, rows).Open(), "--columns");
  EXPECT_EQ(RunExport(rows, "jobid,JobName%30,submit,start,end,timelimit,state,ncpus").files,
            RunExport(text).files);
}

TEST(Sacct, CountsEverySkippedRowWithItsReason) {
  const Summary summary =
      RunExport(
          std::string(kExport) +
          R"(1.batch|batch|2024-03-13T10:00:05|2024-03-13T10:00:05|2024-03-13T10:01:05||COMPLETED|4
1|solve|2024-03-13T10:00:00|2024-03-13T10:00:05|2024-03-13T10:01:05|1-00:00:00|COMPLETED|4
3|x|2024-03-13T10:00:00|None|2024-03-13T10:01:05|10:00|CANCELLED by 7|4
4|x|2024-03-13T10:00:00|2024-03-13T10:00:05|Unknown|10:00|RUNNING|4
5|x|yesterday|2024-03-13T10:00:05|2024-03-13T10:01:05|10:00|COMPLETED|4
Total|x|0|0|0|0||30
6|cut off
)")
          .summary;
  std::vector<std::string> reasons;
  reasons.reserve(summary.skipped_rows.size());
  for (const SkippedRows& rows : summary.skipped_rows)
    reasons.push_back(fmt::format("{}: {}", rows.first_line, rows.reason));
  EXPECT_THAT(reasons, ElementsAre("4: a step of a job", "5: a repeated row", "6: it never started",
                                   "7: it had not ended", "8: an unreadable time", "9: no job id",
                                   "10: it does not fit the columns"));
  EXPECT_EQ(summary.jobs + summary.skipped, 9U);
}

TEST(Sacct, NamesWhatIsAmbiguousOrMissing) {
  EXPECT_BAD_INPUT(OnFlatMachine(4, Changed({{"2024-03-13T", "03/04/2024 "}})).Open(), "day/month");
  EXPECT_BAD_INPUT(OnFlatMachine(4, Changed({{"NCPUS", "Other"}})).Open(), "a column for the size");
}

TEST(Sacct, TurnsTresIntoNodesAndGpus) {
  TestScenario scenario = OnFlatMachine(
      4, "JobID,Submit,Elapsed,AllocTRES,State\n1,0,01:00,cpu=10,gres/gpu=6,node=2,COMPLETED\n");
  scenario.spec.machine = {.cores = 8, .gpus = 4};
  const Row row = RunPolicy(scenario).Table(kAllocationsFile).at(0);
  EXPECT_EQ(row["number_of_resources"], 2);
  EXPECT_EQ(row["gpus_per_node"], 3);
}

TEST(Sacct, ReadsEachFormOfDuration) {
  for (const auto& [text, seconds] : {std::pair{"5", 300.0},
                                      {"05:07.5", 307.5},
                                      {"01:00:01", 3601},
                                      {"2-03", 183600},
                                      {"1-00:02", 86520},
                                      {"1-01:01:01", 90061}})
    EXPECT_EQ(ReadSlurmDuration(text), seconds) << text;
}

}  // namespace
}  // namespace batchloop
