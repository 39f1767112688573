#include "clients/cli/workload_command.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "clients/cli/terminal.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/workloads/job_fields.h"
#include "simcore/local/loaded_scenario.h"
#include "simcore/model/status.h"
#include "simcore/output/destination.h"
#include "simcore/workload/workload_file.h"

namespace batchloop {

namespace {

void PrintSpread(std::string_view label, std::vector<double> values,
                 std::string (*describe)(double)) {
  if (values.empty()) return;
  std::sort(values.begin(), values.end());
  const auto at = [&](size_t percent) {
    return describe(values[(values.size() - 1) * percent / 100]);
  };
  PrintRow(label, fmt::format("least {}, median {}, 90% up to {}, most {}", at(0), at(50), at(90),
                              at(100)));
}

void PrintJobs(const Workload& workload) {
  std::map<JobType, size_t> types;
  for (const Job& job : workload.jobs) ++types[job.request.type];
  std::vector<std::string> parts;
  parts.reserve(types.size());
  for (const auto& [type, count] : types)
    parts.push_back(fmt::format("{} {}", count, NameOf(type)));
  PrintRow("Jobs", fmt::format("{}{}{}", workload.jobs.size(), parts.empty() ? "" : ": ",
                               fmt::join(parts, ", ")));
  PrintSkippedRows(workload.skipped);
}

void PrintEndings(const std::vector<Job>& jobs) {
  std::vector<std::string> parts;
  for (size_t ending = 0; ending < std::size(kEndings); ++ending) {
    if (const auto count = std::ranges::count(jobs, static_cast<Ending>(ending), &Job::ending))
      parts.push_back(fmt::format("{} in {}", count, kEndings[ending]));
  }
  PrintRow("Ending", fmt::format("{}", fmt::join(parts, ", ")));
}

std::string_view UnitOfSizes(const Workload& workload) {
  constexpr std::string_view kLabels[] = {"CPUs", "Nodes", "GPUs"};
  return kLabels[Raw(workload.counts_cpus ? workload.jobs.front().size_unit : SizeUnit::kHosts)];
}

void Inspect(const Workload& workload) {
  PrintJobs(workload);
  if (workload.jobs.empty()) return;
  std::vector<double> sizes;
  std::vector<double> run_times;
  std::vector<double> plans;
  std::vector<double> waits;
  absl::flat_hash_set<std::string> users;
  double work = 0;
  for (const Job& job : workload.jobs) {
    sizes.push_back(std::max(job.request.nodes.min, job.request.preferred_nodes));
    if (!job.application) run_times.push_back(job.run_time);
    if (job.request.ExpectedSeconds() != kNever) plans.push_back(job.request.ExpectedSeconds());
    if (job.recorded_wait >= 0) waits.push_back(job.recorded_wait);
    if (!job.request.user.empty()) users.insert(job.request.user);
    work += job.run_time * sizes.back();
  }
  const double span =
      workload.jobs.back().request.submit_time - workload.jobs.front().request.submit_time;
  const std::optional<Calendar> calendar = CalendarOf(workload);
  const std::string first = DescribeTime(workload.jobs.front().request.submit_time, calendar);
  PrintRow("Submitted over", DescribeDuration(span) + (calendar ? ", from " + first : ""));
  PrintEndings(workload.jobs);
  if (!users.empty()) PrintRow("Users", std::to_string(users.size()));
  PrintSpread(UnitOfSizes(workload), sizes, [](double size) { return fmt::format("{}", size); });
  PrintSpread("Run times", run_times, DescribeDuration);
  PrintSpread("Requested times", plans, DescribeDuration);
  PrintSpread("Recorded waits", waits, DescribeDuration);
  if (workload.machine_size > 0 && span > 0 && run_times.size() == workload.jobs.size()) {
    PrintRow("Offered load", fmt::format("{:.1f}% of {}", 100 * work / span / workload.machine_size,
                                         workload.machine_size));
  }
}

}  // namespace

absl::Status RunWorkload(const WorkloadCommand& command) {
  if (!command.out.empty()) {
    const std::string named_inputs[] = {command.scenario.workload, command.scenario.platform};
    RETURN_IF_ERROR(ExpectRoomForWorkload(command.out, named_inputs));
  }
  DiskSource source(nullptr, command.limits);
  ASSIGN_OR_RETURN(const PreparedWorkload prepared, PrepareWorkload(command.scenario, source));
  const Workload& workload = prepared.workload;
  PrintWarnings(source.warnings());
  PrintWarnings(prepared.warnings);
  if (command.out.empty()) {
    for (const auto& [label, text] : prepared.explanation) PrintRow(label, text);
    Inspect(workload);
    return absl::OkStatus();
  }
  // Only reading the inputs tells which files they name.
  RETURN_IF_ERROR(ExpectNoInput(command.out, source.fetched(), "--out"));
  std::vector<std::string> losses;
  RETURN_IF_ERROR(WriteWorkloadFile(workload, command.out, losses));
  PrintWarnings(losses);
  PrintJobs(workload);
  PrintRow("Written to", command.out);
  return absl::OkStatus();
}

}  // namespace batchloop
