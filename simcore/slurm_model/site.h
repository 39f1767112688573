#pragma once

#include <memory>
#include <string>
#include <vector>

#include "simcore/model/simulation.h"
#include "simcore/slurm_model/accounts.h"
#include "simcore/slurm_model/layout.h"
#include "simcore/slurm_model/rules.h"

namespace batchloop::slurm_model {

// All that a site's files say.
struct Site {
  Rules rules;
  Layout layout;
  Accounts accounts;
  std::vector<std::string> warnings;
};

// Without a slurm.conf, the rules are Slurm's defaults. `overrides` are those of ReadRules.
absl::StatusOr<std::unique_ptr<Site>> ReadSite(const SimulationInfo& info,
                                               const ConfLine& overrides);

}  // namespace batchloop::slurm_model
