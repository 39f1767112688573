#include "simcore/formats/swf_reader.h"

#include <absl/strings/str_replace.h>

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

absl::StatusOr<Workload> Read(const std::string& text, bool kill_at_request = false) {
  Findings findings;
  return ReadSwf({"log.swf", text}, kill_at_request, findings);
}

std::vector<JobRequest> Requests(const std::string& text, bool kill_at_request = false) {
  const Workload workload = Must(Read(text, kill_at_request));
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
  EXPECT_EQ(Requests(log, true).at(1).walltime, 60);
}

TEST(Swf, FallsBackOnTheRequestedSize) {
  EXPECT_EQ(Requests("1 0 0 5 -1 -1 -1 16 9 -1 1 1 1 1 1 1 -1 -1").at(0).nodes.min, 16U);
}

TEST(Swf, CountsAndExplainsSkippedRows) {
  const Workload workload = Must(Read(SwfLog({{0, 5, 1}, {0, -1, 1}, {0, 5, 0}, {0, -1, 2}})));
  EXPECT_THAT(workload.skipped,
              ElementsAre(SkippedRows{"negative run time", 2, 2}, SkippedRows{"no size", 1, 3}));
}

TEST(Swf, TakesTheMachineFromTheHeader) {
  const std::string row = SwfLog({{0, 5, 1}});
  EXPECT_EQ(Must(Read("; MaxNodes: 8\n; maxprocs: 32\n" + row)).machine_size, 32U);
  EXPECT_EQ(Must(Read("; MaxNodes: 8\n" + row)).machine_size, 8U);
}

TEST(Swf, ReadsALogAsPeopleSaveIt) {
  const std::string log = SwfLog({{0, 5, 1, 9}, {3, 7.5, 2, 8}});
  for (const char* separator : {"\t", ",", ";", "   "}) {
    const std::string saved =
        "Jobs of March\r\n\r\n" + absl::StrReplaceAll(log, {{" ", separator}, {"\n", "\r\n\r\n"}});
    EXPECT_EQ(Requests(saved), Requests(log)) << separator;
  }
}

TEST(Swf, NamesTheLineAndFieldOfAFault) {
  const std::string row = SwfLog({{0, 5, 1}});
  EXPECT_BAD_INPUT(Read(row + "2 0 0 5"), "log.swf:2: expected 18 fields, found 4");
  EXPECT_BAD_INPUT(Read(row + absl::StrReplaceAll(row, {{" 5 ", " 5,5 "}})),
                   "log.swf:2: field 4 (run time)");
  EXPECT_BAD_INPUT(Read("; only a header\n"), "found no jobs");
}

}  // namespace
}  // namespace batchloop
