#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/workloads/logs/job_states.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/formats/workloads/logs/slurm_dependencies.h"

namespace batchloop {

// What a resource manager has recorded of one run of a job. Times are seconds.
struct JobAccount {
  uint64_t line = 0;
  std::string id;           // "7_3" is a task of the array 7, and "80+1" a part of the job 80
  std::string_view raw_id;  // the number that Slurm gives each of those
  bool id_is_whole = true;  // one that is cut off may be the same for different jobs
  std::string_view cluster;
  std::string_view node_list;
  std::optional<double> submit;
  std::optional<double> eligible;
  std::optional<double> start;
  std::optional<double> end;
  std::optional<double> wait;
  std::optional<double> run_time;
  std::optional<double> limit;  // kNever if the log says that there is none
  LoggedSize size;
  LoggedState state;
  std::string user;
  std::string account;
  std::string partition;
  std::string qos;
  std::string constraint;
  double priority = 0;
  std::string dependency;  // as sbatch takes it
};

// Why a record of a log gives no job. The default value means that it does give one.
struct SkipReason {
  std::string_view text;  // must outlive the reading of the log
  // If true, the record most likely is a job and we could not read it, so the user gets a warning.
  // Job steps, repeated headers and the like are only counted.
  bool loses_a_job = false;

  explicit operator bool() const { return !text.empty(); }
};

inline constexpr SkipReason kMisfitRow{"it does not fit the columns", true};
inline constexpr SkipReason kBrokenRecord{"no whole record", true};
inline constexpr SkipReason kUnreadableTime{"an unreadable time", true};
inline constexpr SkipReason kUnreadableDuration{"an unreadable duration", true};
inline constexpr SkipReason kUnreadableSize{"an unreadable size", true};
inline constexpr SkipReason kNotStarted{"it never started"};

// Makes a workload of such records, by the same rules whatever their format.
class AccountingLog {
 public:
  AccountingLog(const std::string& file, Findings& findings)
      : findings_(findings), workload_{{.file = file, .counts_cpus = true}} {}

  // Counts the record as skipped if it is no job.
  absl::Status Add(JobAccount record);
  void Skip(SkipReason reason, uint64_t line);

  absl::StatusOr<Workload> Finish() &&;

 private:
  SkipReason WhyNoJob(const JobAccount& record);
  bool JoinOtherParts(JobAccount& record);
  void SetLimits();

  Findings& findings_;
  Workload workload_;
  std::vector<std::optional<double>> limits_;  // by Job::position
  absl::flat_hash_set<std::string_view> reasons_to_warn_of_;
  SlurmDependencies dependencies_;
  absl::flat_hash_set<size_t> hashes_;  // of the records so far
  // The position of each heterogeneous job, by its cluster, id and start.
  absl::flat_hash_map<std::tuple<std::string, std::string, double>, uint32_t> joined_;
};

}  // namespace batchloop
