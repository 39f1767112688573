#include "simcore/slurm_model/measures.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop::slurm_model {

namespace {

constexpr std::string_view kResourceNames[] = {"cpu", "mem", "node", "gres/gpu", "billing"};
constexpr Measure kListed = kNumMeasures;  // The value is a list of resources.

struct LimitName {
  std::string_view name;
  LimitKind kind;
  Measure measure;
};

// sacctmgr takes the beginning of a name too, and then means the first of these that begins so.
constexpr LimitName kLimitNames[] = {
    {"GrpJobs", LimitKind::kGroup, kRunningJobs},
    {"GrpJobsAccrue", LimitKind::kGroup, kAgingJobs},
    {"GrpSubmitJobs", LimitKind::kGroup, kSubmittedJobs},
    {"GrpTRES", LimitKind::kGroup, kListed},
    {"GrpCPUs", LimitKind::kGroup, kCpus},
    {"GrpMemory", LimitKind::kGroup, kMegabytes},
    {"GrpNodes", LimitKind::kGroup, kNodes},
    {"GrpWall", LimitKind::kGroupMinutes, kRunningJobs},
    {"GrpTRESMins", LimitKind::kGroupMinutes, kListed},
    {"GrpCPUMins", LimitKind::kGroupMinutes, kCpus},
    {"GrpTRESRunMins", LimitKind::kGroupRunMinutes, kListed},
    {"GrpCPURunMins", LimitKind::kGroupRunMinutes, kCpus},
    {"MaxJobsPerUser", LimitKind::kPerUser, kRunningJobs},
    {"MaxJobsPU", LimitKind::kPerUser, kRunningJobs},
    {"MaxJobsPerAccount", LimitKind::kPerAccount, kRunningJobs},
    {"MaxJobsPA", LimitKind::kPerAccount, kRunningJobs},
    {"MaxJobsAccruePerUser", LimitKind::kPerUser, kAgingJobs},
    {"MaxJobsAccruePU", LimitKind::kPerUser, kAgingJobs},
    {"MaxJobsAccruePerAccount", LimitKind::kPerAccount, kAgingJobs},
    {"MaxJobsAccruePA", LimitKind::kPerAccount, kAgingJobs},
    {"MaxSubmitJobsPerUser", LimitKind::kPerUser, kSubmittedJobs},
    {"MaxSubmitJobsPU", LimitKind::kPerUser, kSubmittedJobs},
    {"MaxSubmitJobsPerAccount", LimitKind::kPerAccount, kSubmittedJobs},
    {"MaxSubmitJobsPA", LimitKind::kPerAccount, kSubmittedJobs},
    {"MaxTRESPerJob", LimitKind::kPerJob, kListed},
    {"MaxCPUsPerJob", LimitKind::kPerJob, kCpus},
    {"MaxNodesPerJob", LimitKind::kPerJob, kNodes},
    {"MaxTRESPerUser", LimitKind::kPerUser, kListed},
    {"MaxTRESPU", LimitKind::kPerUser, kListed},
    {"MaxCPUsPerUser", LimitKind::kPerUser, kCpus},
    {"MaxCPUsPU", LimitKind::kPerUser, kCpus},
    {"MaxNodesPerUser", LimitKind::kPerUser, kNodes},
    {"MaxNodesPU", LimitKind::kPerUser, kNodes},
    {"MaxTRESPerAccount", LimitKind::kPerAccount, kListed},
    {"MaxTRESPA", LimitKind::kPerAccount, kListed},
    {"MaxTRESPerNode", LimitKind::kPerNode, kListed},
    {"MaxWallDurationPerJob", LimitKind::kMinutesPerJob, kRunningJobs},
    {"MaxTRESMinsPerJob", LimitKind::kMinutesPerJob, kListed},
    {"MaxCPUMinsPerJob", LimitKind::kMinutesPerJob, kCpus},
    {"MaxTRESRunMinsPerUser", LimitKind::kRunMinutesPerUser, kListed},
    {"MaxTRESRunMinsPU", LimitKind::kRunMinutesPerUser, kListed},
    {"MaxTRESRunMinsPerAccount", LimitKind::kRunMinutesPerAccount, kListed},
    {"MaxTRESRunMinsPA", LimitKind::kRunMinutesPerAccount, kListed},
    {"MinTRESPerJob", LimitKind::kLeastPerJob, kListed},
    {"MinCPUsPerJob", LimitKind::kLeastPerJob, kCpus},
};

std::string NameOfResource(size_t measure, const GpuTypes& types) {
  return measure < kFirstGpuType ? std::string(kResourceNames[measure])
                                 : "gres/gpu:" + types[measure - kFirstGpuType];
}

// Memory is in megabytes unless it has a unit, and the units are powers of 1,024.
std::optional<double> ReadAmount(std::string_view text, Measure measure, bool is_weight) {
  const size_t power = text.empty()
                           ? std::string_view::npos
                           : std::string_view("kmgtp").find(absl::ascii_tolower(text.back()));
  if (power == std::string_view::npos) return ReadNumber(text);
  const std::optional<double> number = ReadNumber(text.substr(0, text.size() - 1));
  if (!number) return std::nullopt;
  const double unit =
      std::pow(1024.0, static_cast<double>(power) + (measure == kMegabytes ? -1 : 1));
  return is_weight ? *number / unit : *number * unit;
}

absl::StatusOr<double> ReadLimit(const LimitName& limit, std::string_view value) {
  if (value == "-1" || EqualIgnoringCase(value, "UNLIMITED")) return -1;
  const bool is_time = limit.measure == kRunningJobs && (limit.kind == LimitKind::kGroupMinutes ||
                                                         limit.kind == LimitKind::kMinutesPerJob);
  const std::optional<double> read =
      is_time ? ReadSlurmDuration(value) : ReadAmount(value, limit.measure, false);
  if (read) return is_time ? std::ceil(*read / 60) : *read;
  return BadInput("{}: expected {}, found {}", limit.name,
                  is_time ? "a time such as 2-00:00:00" : "a number", Quoted(value));
}

}  // namespace

std::optional<Measure> MeasureNamed(std::string_view name, const GpuTypes& types) {
  for (size_t index = 0; index < kFirstGpuType + types.size(); ++index) {
    if (EqualIgnoringCase(name, NameOfResource(index, types))) return static_cast<Measure>(index);
  }
  return std::nullopt;
}

absl::StatusOr<std::map<Measure, double>> ReadResourceList(std::string_view setting,
                                                           std::string_view list, bool weights,
                                                           const GpuTypes& types,
                                                           Unmodelled& unmodelled) {
  std::map<Measure, double> amounts;
  const std::vector<std::string> parts = absl::StrSplit(std::string(list), ',', absl::SkipEmpty());
  for (const std::string_view part : parts) {
    const size_t equals = std::min(part.find('='), part.size());
    const std::optional<Measure> measure = MeasureNamed(part.substr(0, equals), types);
    const std::optional<double> amount = ReadAmount(part.substr(std::min(equals + 1, part.size())),
                                                    measure.value_or(kCpus), weights);
    if (!amount)
      return BadInput("{}: expected a list such as cpu=8,mem=4G, found {}", setting, Quoted(list));
    if (measure) {
      amounts[*measure] = *amount;
    } else {
      unmodelled.insert(fmt::format("{}={}", setting, part.substr(0, equals)));
    }
  }
  return amounts;
}

absl::StatusOr<bool> SetLimit(std::string_view key, std::string_view value, LimitValues& limits,
                              const GpuTypes& types, Unmodelled& unmodelled) {
  constexpr size_t kShortestName = 4;
  const auto* limit = std::ranges::find_if(kLimitNames, [key](const LimitName& known) {
    return key.size() >= kShortestName && EqualIgnoringCase(key, known.name.substr(0, key.size()));
  });
  if (limit == std::end(kLimitNames)) return false;
  std::map<Measure, double> amounts;
  if (limit->measure == kListed) {
    ASSIGN_OR_RETURN(amounts, ReadResourceList(limit->name, value, false, types, unmodelled));
  } else {
    ASSIGN_OR_RETURN(amounts[limit->measure], ReadLimit(*limit, value));
  }
  for (const auto& [measure, amount] : amounts) {
    if (amount < 0) {
      limits.erase({limit->kind, measure});
    } else {
      limits[{limit->kind, measure}] = amount;
    }
  }
  return true;
}

std::string NameOf(LimitKey limit, const GpuTypes& types) {
  const auto [kind, measure] = limit;
  const bool listed = measure < kRunningJobs;
  for (const LimitName& known : kLimitNames) {
    if (known.kind != kind || known.measure != (listed ? kListed : measure)) continue;
    return listed ? fmt::format("{}={}", known.name, NameOfResource(measure, types))
                  : std::string(known.name);
  }
  return "";
}

}  // namespace batchloop::slurm_model
