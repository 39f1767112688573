#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace batchloop::slurm_model {

inline constexpr int64_t kMegabyte = 1 << 20;  // Slurm's unit of memory

inline constexpr uint8_t kMostGpuTypes = 6;

// What Slurm's limits, weights and usage count. Those before kRunningJobs are its trackable
// resources (TRES).
enum Measure : uint8_t {
  kCpus,
  kMegabytes,
  kNodes,
  kGpus,
  kBilling,
  kFirstGpuType,
  kRunningJobs = kFirstGpuType + kMostGpuTypes,
  kSubmittedJobs,
  kAgingJobs,  // those whose priority grows with their wait
  kNumMeasures
};

using Amounts = std::array<double, kNumMeasures>;

enum class LimitKind : uint8_t {
  // What all of its jobs hold, have used so far, and have yet to use until their time limits.
  kGroup,
  kGroupMinutes,
  kGroupRunMinutes,
  // Those of an association apply to each of its users.
  kPerUser,
  kRunMinutesPerUser,
  kPerAccount,
  kRunMinutesPerAccount,
  kPerJob,
  kMinutesPerJob,  // Of kRunningJobs, that is the time limit.
  kPerNode,
  kLeastPerJob,
};

using LimitKey = std::pair<LimitKind, Measure>;
using LimitValues = std::map<LimitKey, double>;

// The names of the settings that can change Slurm's schedule, and that the model does not follow.
using Unmodelled = std::set<std::string>;

// The machine's types of GPUs, in the order of their measures.
using GpuTypes = std::vector<std::string>;

// The measure of a name such as "cpu", "gres/gpu" or "gres/gpu:a100".
std::optional<Measure> MeasureNamed(std::string_view name, const GpuTypes& types);

// Reads a list such as "cpu=10,mem=4G", in which each other resource goes to `unmodelled`, after
// `setting`. In a list of `weights`, "mem=4G" is the weight of one gigabyte.
absl::StatusOr<std::map<Measure, double>> ReadResourceList(std::string_view setting,
                                                           std::string_view list, bool weights,
                                                           const GpuTypes& types,
                                                           Unmodelled& unmodelled);

// Applies one of sacctmgr's settings, and returns false if that is no limit. -1 lifts a limit.
absl::StatusOr<bool> SetLimit(std::string_view key, std::string_view value, LimitValues& limits,
                              const GpuTypes& types, Unmodelled& unmodelled);

// Such as "GrpTRES=cpu", for a message.
std::string NameOf(LimitKey limit, const GpuTypes& types);

}  // namespace batchloop::slurm_model
