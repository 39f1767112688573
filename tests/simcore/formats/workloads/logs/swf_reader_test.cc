#include <absl/strings/str_replace.h>

#include "tests/simcore/formats/workloads/logs/read_log.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

absl::StatusOr<Workload> ReadSwfText(const std::string& text) {
  ASSIGN_OR_RETURN(PreparedWorkload prepared, TryLog(text));
  return std::move(prepared.workload);
}

std::vector<JobRequest> Requests(const std::string& text) {
  const Workload workload = Must(ReadSwfText(text));
  std::vector<JobRequest> requests;
  requests.reserve(workload.jobs.size());
  for (const Job& job : workload.jobs) requests.push_back(job.request);
  return requests;
}

TEST(Swf, SortsRowsAndKeepsAllLoggedWork) {
  const std::string log = SwfLog({{50, 100, 4, 60}, {10, 0, 2, 30}});
  const auto jobs = Requests(log);
  ASSERT_THAT(jobs, SizeIs(2));
  EXPECT_EQ(jobs[0].id, "2");
  EXPECT_EQ(jobs[0].walltime, 30);
  EXPECT_EQ(jobs[1].walltime, 100);
  TestScenario scenario = OnFlatMachine(4, log);
  scenario.spec.kill_at_request = true;
  EXPECT_EQ(RunPolicy(scenario).Table().at(1)["execution_time"], 60);
}

TEST(Swf, FallsBackOnTheRequestedSize) {
  EXPECT_EQ(Requests("1 0 0 5 -1 -1 -1 16 9 -1 1 1 1 1 1 1 -1 -1").at(0).nodes.min, 16U);
}

TEST(Swf, CountsAndExplainsSkippedRows) {
  const Workload workload =
      Must(ReadSwfText(SwfLog({{0, 5, 1}, {0, -1, 1}, {0, 5, 0}, {0, -1, 2}})));
  EXPECT_THAT(workload.skipped,
              ElementsAre(SkippedRows{"negative run time", 2, 2}, SkippedRows{"no size", 1, 3}));
}

TEST(Swf, TakesTheMachineFromTheHeader) {
  const std::string row = SwfLog({{0, 5, 1}});
  EXPECT_EQ(Must(ReadSwfText("; MaxNodes: 8\n; maxprocs: 32\n" + row)).machine_size, 32U);
  EXPECT_EQ(Must(ReadSwfText("; MaxNodes: 8\n" + row)).machine_size, 8U);
}

TEST(Swf, ReadsALogAsPeopleSaveIt) {
  const std::string log = SwfLog({{0, 5, 1, 9}, {3, 7.5, 2, 8}});
  for (const char* separator : {"\t", ",", ";", "   "}) {
    const std::string saved =
        "Jobs of March\r\n\r\n" + absl::StrReplaceAll(log, {{" ", separator}, {"\n", "\r\n\r\n"}});
    EXPECT_EQ(Requests(saved), Requests(log)) << separator;
  }
}

// Each job is its status and its preceding job.
std::string LogOf(const std::vector<std::pair<int, int>>& jobs) {
  std::string log;
  for (size_t i = 0; i < jobs.size(); ++i)
    log += fmt::format("{} 0 0 5 1 -1 -1 1 9 -1 {} 1 1 -1 1 1 {} 0\n", i + 1, jobs[i].first,
                       jobs[i].second);
  return log;
}

TEST(Swf, KeepsHowJobsEndedUnlessAllAreSaidToHaveFailed) {
  const Summary mixed =
      RunPolicy(OnFlatMachine(4, LogOf({{0, -1}, {1, -1}, {5, -1}, {-1, -1}}))).summary;
  EXPECT_THAT((std::vector{mixed.completed, mixed.failed, mixed.killed}), ElementsAre(2, 1, 1));
  const PreparedWorkload uniform = Must(TryLog(LogOf({{0, -1}, {0, -1}})));
  EXPECT_EQ(uniform.workload.jobs.at(0).ending, Ending::kSuccess);
  EXPECT_THAT(uniform.warnings, ElementsAre(HasSubstr("field 11")));
}

TEST(Swf, FollowsOnlyAnEarlierJobAndNoMarkThatEveryRowHas) {
  const PreparedWorkload marked = Must(TryLog(LogOf({{1, 1}, {1, 1}, {1, 1}})));
  EXPECT_THAT(marked.workload.jobs.at(2).request.dependencies, IsEmpty());
  EXPECT_THAT(marked.warnings, ElementsAre(HasSubstr("the same in every row")));
  const PreparedWorkload cyclic = Must(TryLog(LogOf({{1, 2}, {1, 1}, {1, 77}})));
  EXPECT_THAT(cyclic.workload.jobs.at(1).request.dependencies, ElementsAre("1"));
  EXPECT_THAT(cyclic.warnings, ElementsAre(HasSubstr("ignored for 2 jobs")));
}

TEST(Swf, TakesTheRowOfAWholeRunEvenBelowItsParts) {
  const auto row = [](int submit_time, int run_time, int status) {
    return fmt::format("1 {} 0 {} 1 -1 -1 1 9 -1 {} 1 1 -1 1 1 -1 -1\n", submit_time, run_time,
                       status);
  };
  const std::string parts = row(0, 2, 2) + row(-1, 3, 4);
  EXPECT_EQ(JobsOfLog(parts).at(0).ending, Ending::kFailure);
  const std::vector<Job> jobs = JobsOfLog(parts + row(0, 6, 0));
  ASSERT_THAT(jobs, SizeIs(1));
  EXPECT_EQ(jobs[0].run_time, 6);
}

TEST(Swf, MayHaveItsOwnNamesAboveIt) {
  const std::string log = SwfLog({{0, 5, 1, 9}});
  EXPECT_EQ(
      Requests(
          "Job Submit Wait Run Procs Cpu Mem RProcs RTime RMem Status U G App Q P Prev Think\n" +
          log),
      Requests(log));
}

TEST(Swf, NamesTheLineAndFieldOfAFault) {
  const std::string row = SwfLog({{0, 5, 1}});
  EXPECT_BAD_INPUT(ReadSwfText(row + "2 0 0 5"), "log:2: expected 18 fields, found 4");
  EXPECT_BAD_INPUT(ReadSwfText(row + absl::StrReplaceAll(row, {{" 5 ", " 5,5 "}})),
                   "log:2: field 4 (run time)");
  EXPECT_BAD_INPUT(ReadSwfText("; only a header\n"), "found no jobs");
}

}  // namespace
}  // namespace batchloop
