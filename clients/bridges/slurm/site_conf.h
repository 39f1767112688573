#pragma once

#include <string>
#include <vector>

#include "simcore/formats/platforms/slurm_conf.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// The user's slurm.conf, made to fit a private slurmctld and the simulated machine.
struct SiteConf {
  std::string slurm_conf;
  std::string topology_conf;
  std::string cluster;
  std::vector<std::string> host_names;
  std::vector<std::string> partitions;
  bool has_default_partition = false;
  bool accounting = false;  // it needs slurmdbd
  std::vector<std::string> warnings;
};

struct SiteSetting {
  std::string conf_folder;  // from which a relative PluginDir counts
  std::string private_folder;
  std::string system_plugins;
  bool can_account = false;
};

absl::StatusOr<SiteConf> AdaptConf(const std::vector<ConfLine>& lines, const Machine& machine,
                                   const SiteSetting& setting);

}  // namespace batchloop
