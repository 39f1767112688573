#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/platforms/slurm_conf.h"
#include "simcore/model/ids.h"
#include "simcore/model/quantities.h"
#include "simcore/slurm_model/accounts.h"
#include "simcore/slurm_model/measures.h"

// The settings of a slurm.conf that bear on scheduling, with Slurm's defaults. Times are seconds.

namespace batchloop::slurm_model {

// SchedulerParameters. A limit on a number of jobs is kNever if there is none.
struct PassRules {
  double main_interval = 60;
  double main_delay = 3;  // the least time between two passes that events ask for
  double main_depth = 100;
  double main_depth_per_partition = kNever;
  double main_starts = kNever;

  double backfill_interval = 30;  // kNever without backfilling
  double window = kSecondsInADay;
  double resolution = 60;
  double tests = 500;
  double slots = 0;  // of the plan; 0 for as many as `tests`
  double starts = kNever;
  double jobs_per_user = kNever;
  double jobs_per_association = kNever;
  double jobs_per_partition = kNever;
  double jobs_per_user_and_partition = kNever;
  double reservations_per_partition = kNever;

  // A job that is younger or has less priority keeps no nodes from those behind it.
  double least_age_to_reserve = 0;
  double least_priority_to_reserve = 0;
};

enum class ResetPeriod : uint8_t { kNone, kDaily, kWeekly, kMonthly, kQuarterly, kYearly };

struct PriorityRules {
  bool multifactor = true;
  double age_weight = 0;
  double association_weight = 0;
  double fair_share_weight = 0;
  double size_weight = 0;
  double partition_weight = 0;
  double qos_weight = 0;
  std::map<Measure, double> resource_weights;
  double max_age = 7 * kSecondsInADay;
  double half_life = 7 * kSecondsInADay;  // 0 for no decay
  double period = 300;                    // between two calculations
  double dampening = 1;
  ResetPeriod reset = ResetPeriod::kNone;
  bool favours_small = false;

  // PriorityFlags.
  bool fair_tree = true;
  bool size_by_time = false;
  bool accrues_always = false;
  bool only_increases = false;
  bool bills_largest = false;
  bool scales_associations = true;
  bool scales_partitions = true;
  bool scales_qos = true;
  bool scales_resources = true;
};

struct PreemptRules {
  enum class By : uint8_t { kNothing, kPartition, kQos };

  By by = By::kNothing;
  PreemptMode mode = PreemptMode::kOff;
  double exempt_seconds = 0;
  bool youngest_first = false;
  bool strict_order = false;
  double reorderings = 1;
};

// What changes or refuses the size of a job. Each is 0 if it is not set.
struct Sizing {
  int64_t most_memory_per_cpu = 0;  // A job that asks for more bytes gets more CPUs.
  int64_t most_memory_per_node = 0;
  int64_t cpus_per_gpu = 0;  // for a job without --cpus-per-task
};

struct Rules {
  std::string cluster;
  PassRules passes;
  PriorityRules priority;
  PreemptRules preemption;
  Sizing sizing;  // of the partitions that state none
  std::map<std::string, double> licences;
  GpuTypes gpu_types;
  bool is_for_old_slurm = false;
  bool requeues = true;
  double kill_wait = 30;

  bool has_accounts = false;  // slurmdbd
  bool enforces_qos = false;
  bool enforces_limits = false;
  bool safe_limits = false;

  bool counts_memory = true;
  bool whole_sockets = false;
  bool least_loaded = false;
  bool serial_at_end = false;
  bool uses_tree = false;
};

// `lines` are those of ReadSlurmConf. Each of `overrides` replaces a setting, or one of
// SchedulerParameters.
absl::StatusOr<Rules> ReadRules(const std::vector<ConfLine>& lines, const ConfLine& overrides,
                                const GpuTypes& gpu_types, Unmodelled& unmodelled);

// Replaces what the cluster's settings or a partition's `line` state.
absl::Status ReadSizing(const ConfLine& line, Sizing& sizing);

// Whether a setting with this value changes nothing.
bool IsInactive(const ConfEntry& entry);
bool SaysYes(const ConfEntry& entry);
// The number under `key`, or `fallback` if the line has none. No limit is kNever.
absl::StatusOr<double> NumberUnder(const ConfLine& line, std::string_view key, double fallback);

}  // namespace batchloop::slurm_model
