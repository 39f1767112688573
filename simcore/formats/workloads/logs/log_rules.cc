#include "simcore/formats/workloads/logs/log_rules.h"

#include <algorithm>

#include "simcore/model/status.h"

namespace batchloop {

void SetLoggedSize(const LoggedSize& size, Job& job) {
  const double counts[] = {size.cpus, size.hosts, size.gpus};  // by SizeUnit
  const double* const first = std::ranges::find_if(counts, [](double count) { return count > 0; });
  job.size_unit = static_cast<SizeUnit>(first - counts);
  job.request.nodes.min = job.request.nodes.max = static_cast<uint32_t>(*first);
  job.recorded_hosts = size.hosts > 0 ? static_cast<int32_t>(size.hosts) : -1;
  job.recorded_gpus = size.gpus > 0 ? static_cast<int32_t>(size.gpus) : -1;
}

LoggedSize LoggedSizeOf(const Job& job) {
  return {job.size_unit == SizeUnit::kCpus ? job.request.nodes.min : 0.0,
          std::max<double>(0, job.recorded_hosts), std::max<double>(0, job.recorded_gpus)};
}

void SetLoggedLimit(double limit, Job& job) {
  job.request.walltime = std::max(limit, job.run_time);
  job.overrun_limit = limit > 0 && limit < job.run_time ? limit : -1;
}

double RecordedEnd(const Job& job) {
  if (job.cancel_after != kNever) return job.request.submit_time + job.cancel_after;
  return job.request.submit_time + std::max(0.0, job.recorded_wait) + job.run_time;
}

void CountSkippedRow(std::string_view reason, uint64_t line, Workload& workload) {
  std::vector<SkippedRows>& skipped = workload.skipped;
  auto rows = std::ranges::find(skipped, reason, &SkippedRows::reason);
  if (rows == skipped.end()) rows = skipped.insert(rows, {std::string(reason), 0, line});
  ++rows->count;
}

std::string Describe(const SkippedRows& rows) {
  const std::string text = fmt::format("{}: {}", rows.count, rows.reason);
  return rows.first_line > 0 ? fmt::format("{} (first on line {})", text, rows.first_line) : text;
}

absl::Status ExpectRoomForJob(const Workload& workload, const Limits& limits) {
  if (workload.jobs.size() < limits.jobs) return absl::OkStatus();
  return PastLimit("the log is", "{} jobs (--max-jobs)", limits.jobs);
}

absl::Status ExpectJobs(const Workload& workload) {
  if (!workload.jobs.empty()) return absl::OkStatus();
  std::string reasons;
  for (const SkippedRows& rows : workload.skipped) reasons += "; skipped " + Describe(rows);
  if (std::ranges::count(workload.skipped, "it had not ended", &SkippedRows::reason) > 0)
    reasons += ". To begin with the jobs that run and wait, give the file as --snapshot";
  return BadInput("{}: found no jobs{}", workload.file, reasons);
}

}  // namespace batchloop
