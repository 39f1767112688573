#pragma once

#include <string>
#include <vector>

#include "clients/bridges/common/enclosure.h"
#include "clients/bridges/slurm/installation.h"
#include "simcore/formats/platforms/sacctmgr_file.h"

namespace batchloop {

// Whether slurmdbd, sacctmgr and MariaDB are there.
bool CanAccount(const SlurmInstallation& slurm);

// Starts a private MariaDB and slurmdbd, on the real clock, and fills them by `commands`.
// `environment` is that of Slurm's programs. Returns warnings.
absl::StatusOr<std::vector<std::string>> StartAccounting(
    const SlurmInstallation& slurm, const std::vector<SacctmgrCommand>& commands,
    std::vector<std::string> environment, Enclosure& enclosure);

}  // namespace batchloop
