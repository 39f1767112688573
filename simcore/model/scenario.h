#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/base/limits.h"
#include "simcore/model/episode.h"
#include "simcore/model/events.h"
#include "simcore/model/job.h"
#include "simcore/model/outage.h"
#include "simcore/model/summary.h"
#include "simcore/model/throttle.h"

namespace batchloop {

enum class EngineKind : uint8_t { kFast, kSimGrid };

struct MachineOptions {
  // For each node of a flat machine.
  uint32_t cores = 0;  // 0 for one
  uint32_t gpus = 0;
  bool by_core = false;  // resource ids count cores
  bool operator==(const MachineOptions&) const = default;
};

struct FailureOptions {
  std::string outages;              // a file that lists them
  double mean_seconds_between = 0;  // the random failures of one host; 0 for none
  double mean_repair_seconds = 3600;
  uint32_t max_requeues = 10;     // a job that is hit once more fails
  double checkpoint_seconds = 0;  // for jobs without an application; 0 for none
  bool operator==(const FailureOptions&) const = default;
};

enum class Generator : uint8_t { kNone, kLublin, kDeepLearning };

// docs/workloads.md describes these. They apply in this order.
struct WorkloadOptions {
  std::string columns;  // what those of a table mean, where its header does not say
  Generator generator = Generator::kNone;
  uint32_t generated_jobs = 1000;
  // Seconds since the first submission.
  double from = 0;
  double to = kNever;
  // In place of those, dates on the workload's calendar, as they were typed.
  std::string from_date;
  std::string to_date;
  double load_factor = 1;
  // Shares of the jobs that have no application.
  double moldable = 0;
  double malleable = 0;
  double evolving = 0;
  bool exact_estimates = false;
  // The share of their time that such jobs spend on traffic, and its pattern.
  double communication = 0;
  bool ring_traffic = false;
  bool operator==(const WorkloadOptions&) const = default;
};

// What to simulate, as a user states it. Files are named as the input source knows them.
struct ScenarioSpec {
  std::string config;    // an ElastiSim configuration
  std::string platform;  // in place of the configuration's
  uint32_t nodes = 0;    // a flat machine, in place of a platform
  std::string workload;  // in place of the configuration's
  EngineKind engine = EngineKind::kFast;
  Episode episode;
  bool kill_at_request =
      false;  // for logs: the walltime is the request, even if the job ran longer
  bool allow_oversubscription = false;
  // Formula variables that no job defines, because the scheduler will.
  std::vector<std::string> runtime_arguments;
  bool round_arguments = false;  // to six decimals, as ElastiSim does
  MachineOptions machine;
  FailureOptions failures;
  WorkloadOptions shaping;
  bool start_at_zero = false;           // and not at the first submission
  bool scheduler_maps_storage = false;  // so a storage label need not be the name of a host
  LinkShares link_shares;
  double sample_seconds =
      0;  // between the rows of usage.csv; 0 for a configuration's sensing, or none

  bool operator==(const ScenarioSpec&) const = default;
};

// Ties keep their order.
inline void SortBySubmission(std::vector<Job>& jobs) {
  const auto earlier = [](const Job& a, const Job& b) {
    return a.request.submit_time < b.request.submit_time;
  };
  if (!std::is_sorted(jobs.begin(), jobs.end(), earlier)) {
    std::stable_sort(jobs.begin(), jobs.end(), earlier);
  }
}

// Ties a workload's clock to dates.
struct Calendar {
  double unix_start = 0;  // the Unix time at which the clock shows 0
  std::string zone;       // of a date that names none, such as "Europe/Paris"; empty for UTC
};

struct Workload {
  std::string file;       // for messages
  std::vector<Job> jobs;  // in the order of submission
  std::vector<SkippedRows> skipped;
  uint32_t machine_size = 0;          // as a log's header gives it, or 0
  bool counts_cpus = false;           // a log: its sizes are not yet nodes
  bool has_one_cpu_per_node = false;  // by its header, so its sizes may as well be nodes
  std::optional<Calendar> calendar;   // if the file states one
};

inline constexpr const char* kJobsFile = "jobs.csv";
inline constexpr const char* kAllocationsFile = "allocations.csv";
inline constexpr const char* kLinksFile = "links.csv";
inline constexpr const char* kRanksFile = "ranks.csv";
inline constexpr const char* kUsageFile = "usage.csv";
inline constexpr const char* kSummaryFile = "summary.json";

// Whether a result of this name stays inside its folder, and is not hidden there.
inline bool IsPlainFileName(std::string_view name) {
  return !name.empty() && name.size() <= 200 && name.front() != '.' &&
         name.find('/') == std::string_view::npos && name.find('\0') == std::string_view::npos;
}

// The base names of ElastiSim's output files. One that is empty is not written.
struct ElastiSimOutputs {
  std::string job_statistics;
  std::string node_utilization;
  std::string cpu_utilization;
  std::string gpu_utilization;
  std::string network_activity;
  std::string pfs_utilization;
  std::string task_times;
};

struct Settings {
  Subscriptions subscriptions;  // until the scheduler changes them
  bool allow_oversubscription = false;
  bool clip_evolving_requests = true;
  double kill_grace_seconds = 0;
  double sensing_interval = 0;  // for ElastiSim's files; 0 for none
  double usage_interval = 0;    // for usage.csv; not 0 if there is any sampling
  ElastiSimOutputs outputs;
  std::string scheduler_url;  // where an ElastiSim scheduler connects
  // As in ScenarioSpec.
  bool start_at_zero = false;
  bool scheduler_maps_storage = false;
  LinkShares link_shares;
};

// The inputs of a simulation besides its machine. It never changes once read.
struct Scenario {
  Workload workload;
  Settings settings;
  EngineKind engine = EngineKind::kFast;
  // These hold for jobs that are submitted later too.
  std::vector<std::string> runtime_arguments;
  bool round_arguments = false;
  Limits limits;
  FailureOptions failures;
  std::vector<Outage> outages;  // in the order of their starts
};

}  // namespace batchloop
