#include "clients/cli/workload_command.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "clients/cli/terminal.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/job_fields.h"
#include "simcore/local/loaded_scenario.h"
#include "simcore/model/job_rules.h"
#include "simcore/model/status.h"
#include "simcore/output/destination.h"
#include "simcore/workload/workload_file.h"

namespace batchloop {

namespace {

void PrintSpread(std::string_view label, std::vector<double> values,
                 std::string (*describe)(double), std::string_view lead = "") {
  if (values.empty()) return;
  std::sort(values.begin(), values.end());
  const auto at = [&](size_t percent) {
    return describe(values[(values.size() - 1) * percent / 100]);
  };
  PrintRow(label, fmt::format("{}least {}, median {}, 90% up to {}, most {}", lead, at(0), at(50),
                              at(90), at(100)));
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

std::string DescribeCount(double count) { return fmt::format("{}", count); }

std::string DescribeRoundedMemory(double bytes) {
  constexpr double kMebibyte = 1 << 20;
  return DescribeMemory(static_cast<uint64_t>(std::ceil(bytes / kMebibyte) * kMebibyte));
}

// Each row tells only of the jobs that ask for its resource.
void PrintRequests(const Workload& workload) {
  const auto print = [&workload](const char* label, std::string (*describe)(double), auto amount) {
    std::vector<double> values;
    for (const Job& job : workload.jobs) {
      if (const auto value = static_cast<double>(amount(job, *job.request.resources)); value > 0)
        values.push_back(value);
    }
    const std::string count = fmt::format("{} of the jobs: ", values.size());
    PrintSpread(label, std::move(values), describe, count);
  };
  print("Cores asked", DescribeCount, [](const Job& job, const ResourceRequest& asked) {
    return std::max<uint64_t>(asked.num_cores,
                              uint64_t{asked.cores_per_node.min} * UsualSizeOf(job.request));
  });
  print("GPUs asked", DescribeCount, [&workload](const Job& job, const ResourceRequest& asked) {
    if (workload.counts_cpus && job.recorded_gpus > 0)
      return static_cast<uint64_t>(job.recorded_gpus);
    return asked.num_gpus > 0 ? asked.num_gpus
                              : uint64_t{job.request.gpus_per_node.min} * UsualSizeOf(job.request);
  });
  print("Memory per node", DescribeRoundedMemory,
        [](const Job& /*job*/, const ResourceRequest& asked) { return asked.memory_per_node; });
  print("Memory per core", DescribeRoundedMemory,
        [](const Job& /*job*/, const ResourceRequest& asked) { return asked.memory_per_core; });
}

// The commonest values of each request that is a name.
void PrintNamedRequests(const std::vector<Job>& jobs) {
  const auto print = [&jobs](const char* label, auto name_of) {
    constexpr size_t kMaxShown = 5;
    std::map<std::string_view, size_t> counts;
    for (const Job& job : jobs) {
      if (const std::string_view name = name_of(job.request); !name.empty()) ++counts[name];
    }
    std::vector<std::pair<std::string_view, size_t>> sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, std::greater(),
                             [](const auto& entry) { return entry.second; });
    std::vector<std::string> parts;
    for (const auto& [name, count] : std::span(sorted).first(std::min(kMaxShown, sorted.size())))
      parts.push_back(fmt::format("{} {}", count, Quoted(name)));
    if (sorted.size() > kMaxShown)
      parts.push_back(fmt::format("and {} others", sorted.size() - kMaxShown));
    if (!parts.empty()) PrintRow(label, fmt::format("{}", fmt::join(parts, ", ")));
  };
  using Text = std::string_view;
  print("Partitions", [](const JobRequest& request) -> Text { return request.partition; });
  print("QOS", [](const JobRequest& request) -> Text { return request.resources->qos; });
  print("Features", [](const JobRequest& request) -> Text { return request.resources->features; });
  print("GPU types", [](const JobRequest& request) -> Text { return request.resources->gpu_type; });
  const auto print_count = [&jobs](const char* label, auto applies) {
    if (const auto count = std::ranges::count_if(jobs, applies))
      PrintRow(label, fmt::format("{} of the jobs", count));
  };
  print_count("Exclusive", [](const Job& job) { return job.request.resources->exclusive; });
  print_count("To be cancelled", [](const Job& job) { return job.cancel_after != kNever; });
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
  PrintSpread(UnitOfSizes(workload), sizes, DescribeCount);
  PrintRequests(workload);
  PrintNamedRequests(workload.jobs);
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
