#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "clients/bridges/common/enclosure.h"
#include "clients/bridges/slurm/installation.h"
#include "simcore/formats/text/input_source.h"

namespace batchloop {

// Whether slurmdbd, sacctmgr and MariaDB are there.
bool CanAccount(const SlurmInstallation& slurm);

struct Accounts {
  std::string cluster;
  std::map<std::string, std::set<std::string>> users;  // by account
  InputFile commands;                                  // the site's own, for sacctmgr
};

// Starts a private MariaDB and slurmdbd, on the real clock, and fills them. `environment` is that
// of Slurm's programs.
absl::Status StartAccounting(const SlurmInstallation& slurm, const Accounts& accounts,
                             std::vector<std::string> environment, Enclosure& enclosure);

}  // namespace batchloop
