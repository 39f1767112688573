#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/platforms/slurm_conf.h"

// Which keys of a site's slurm.conf a private slurmctld of some version can take.

namespace batchloop {

// What the private slurmctld does not get of the site's files.
struct DroppedKeys {
  std::set<std::string> harmless;
  std::set<std::string> weighty;  // These can change the schedule.
};

// Whether the setting concerns addresses, files, programs or the nodes' side. If so, it is added to
// `dropped`.
bool DropIfPlumbing(const ConfEntry& setting, DroppedKeys& dropped);

// What the running Slurm prints when it reads this text as its slurm.conf.
using ConfReview = std::function<absl::StatusOr<std::string>(const std::string&)>;

// Translates or drops the keys that the running Slurm no longer or not yet knows. One that is
// misspelt stays, for Slurm to refuse it. `notes` gets a line for each translation.
absl::Status FitKeysToVersion(const ConfReview& review, std::vector<ConfLine>& lines,
                              DroppedKeys& dropped, std::vector<std::string>& notes);

// "KEY=VALUE", with the quotes that Slurm needs.
std::string ConfText(const ConfEntry& entry);

}  // namespace batchloop
