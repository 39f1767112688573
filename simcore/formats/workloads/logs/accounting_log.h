#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/workloads/logs/job_account.h"
#include "simcore/formats/workloads/logs/logged_resources.h"
#include "simcore/formats/workloads/logs/slurm_dependencies.h"

namespace batchloop {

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
  // With `keeps_cancelled`, a record of a job that was cancelled in the queue gives a job too.
  // `for_slurm` is the option of that name.
  AccountingLog(const std::string& file, bool keeps_cancelled, Findings& findings,
                bool for_slurm = false)
      : keeps_cancelled_(keeps_cancelled),
        for_slurm_(for_slurm),
        findings_(findings),
        workload_{{.file = file, .counts_cpus = true}} {}

  // Counts the record as skipped if it is no job.
  absl::Status Add(JobAccount record);
  // From now on, each job gets its record's nodes as kLoggedNodesAttribute.
  void KeepNodeLists() { keeps_node_lists_ = true; }
  bool keeps_cancelled() const { return keeps_cancelled_; }
  void Skip(SkipReason reason, uint64_t line);

  absl::StatusOr<Workload> Finish() &&;

 private:
  SkipReason WhyNoJob(const JobAccount& record);
  bool JoinOtherParts(JobAccount& record);
  void SetLimits();

  bool keeps_cancelled_;
  bool for_slurm_;
  bool keeps_node_lists_ = false;
  Findings& findings_;
  Workload workload_;
  std::vector<std::optional<double>> limits_;  // by Job::position
  absl::flat_hash_set<std::string_view> reasons_to_warn_of_;
  SlurmDependencies dependencies_;
  LoggedResources resources_{for_slurm_};
  absl::flat_hash_set<size_t> hashes_;  // of the records so far
  // The position of each heterogeneous job, by its cluster, id and start.
  absl::flat_hash_map<std::tuple<std::string, std::string, double>, uint32_t> joined_;
};

}  // namespace batchloop
