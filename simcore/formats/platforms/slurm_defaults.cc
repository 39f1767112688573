#include "simcore/formats/platforms/slurm_defaults.h"

#include "absl/strings/match.h"

namespace batchloop {

namespace {

// Slurm 23.11 does not start with a key that begins so.
constexpr const char* kRetiredKeys[] = {"AccountingStorageLoc", "AccountingStoreJobComment",
                                        "CacheGroups",          "CheckpointType",
                                        "DefaultStorage",       "FastSchedule",
                                        "JobCheckpointDir",     "MemLimitEnforce",
                                        "MsgAggregationParams", "SallocDefaultCommand",
                                        "SchedulerPort",        "SchedulerRootFilter"};

}  // namespace

const ConfEntry* FindSetting(std::span<const ConfLine> conf, std::string_view key) {
  const ConfEntry* last = nullptr;
  for (const ConfLine& line : conf) {
    if (line.front().Is(key)) last = &line.front();
  }
  return last;
}

const ConfEntry* SignOfOldSlurmOrNull(std::span<const ConfLine> conf) {
  for (const ConfLine& line : conf) {
    const ConfEntry& entry = line.front();
    if (entry.Is("SelectType") && entry.Mentions("cons_res")) return &entry;
    for (const char* retired : kRetiredKeys) {
      if (absl::StartsWithIgnoreCase(entry.key, retired)) return &entry;
    }
  }
  return nullptr;
}

bool SharesNodes(std::span<const ConfLine> conf) {
  const ConfEntry* selection = FindSetting(conf, "SelectType");
  return selection != nullptr ? selection->Mentions("cons_")
                              : SignOfOldSlurmOrNull(conf) == nullptr;
}

}  // namespace batchloop
