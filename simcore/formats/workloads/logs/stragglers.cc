#include "simcore/formats/workloads/logs/stragglers.h"

#include <fmt/format.h>

#include <algorithm>

#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/model/quantities.h"

namespace batchloop {

double BeginOfExport(const Workload& workload) {
  double first_end = kNever;
  for (const Job& job : workload.jobs) first_end = std::min(first_end, RecordedEnd(job));
  return first_end;
}

void WarnOfStragglers(const Workload& workload, Findings& findings) {
  constexpr double kLeastPartOfSpan = 0.1;
  const std::vector<Job>& jobs = workload.jobs;
  const double first_end = BeginOfExport(workload);
  const auto others = std::ranges::partition_point(jobs, [first_end](const Job& job) {
    return job.request.submit_time < first_end - kSecondsInADay;
  });
  const auto count = static_cast<size_t>(others - jobs.begin());
  if (count == 0 || 2 * count >= jobs.size()) return;
  const double first = jobs.front().request.submit_time;
  const double lead = others->request.submit_time - first;
  if (lead < kSecondsInADay || lead < kLeastPartOfSpan * (jobs.back().request.submit_time - first))
    return;
  const std::optional<Calendar> calendar = CalendarOf(workload);
  findings.Warn(fmt::format(
      "{}: job {}{} was submitted {:.0f} days before the others, so the run begins with a nearly "
      "empty machine, which lowers its utilization; to leave that out, give --from {}",
      workload.file, Quoted(jobs.front().request.id),
      count > 1 ? fmt::format(", the first of {} such,", count) : "", lead / kSecondsInADay,
      calendar ? DescribeTime(others->request.submit_time, calendar) : fmt::format("{}", lead)));
}

}  // namespace batchloop
