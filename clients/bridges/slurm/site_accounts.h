#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "simcore/formats/platforms/sacctmgr_file.h"

namespace batchloop {

// A user and an account, by their names in the workload or in Slurm.
struct Association {
  std::string user;
  std::string account;

  auto operator<=>(const Association&) const = default;
};

// The site's accounts, completed for the workload.
struct SiteAccounts {
  // Slurm's names, by the workload's. An empty account stands for the user's default.
  std::map<Association, Association> names;
  std::map<std::string, std::string> account_names;  // the same for accounts without a user
  std::vector<SacctmgrCommand> commands;             // They fill an empty database.
  std::vector<std::string> warnings;
};

// `commands` are those of the site's `file`, which is empty if there is none. `cluster` is the name
// in slurm.conf. `lone_accounts` are needed even if no user is in them.
absl::StatusOr<SiteAccounts> CompleteAccounts(std::vector<SacctmgrCommand> commands,
                                              const std::string& file, const std::string& cluster,
                                              const std::set<Association>& of_workload,
                                              const std::set<std::string>& lone_accounts);

}  // namespace batchloop
