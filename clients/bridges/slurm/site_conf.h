#pragma once

#include <map>
#include <string>
#include <vector>

#include "simcore/formats/platforms/slurm_conf.h"
#include "simcore/machine/machine.h"
#include "simcore/model/options.h"

namespace batchloop {

inline constexpr uint64_t kMegabyte = 1 << 20;  // Slurm's unit of memory

// The user's slurm.conf, made to fit a private slurmctld and the simulated machine.
struct SiteConf {
  std::string slurm_conf;
  std::string topology_conf;
  std::string cluster;
  std::vector<std::string> host_names;
  std::vector<std::string> partitions;
  // Slurm's words for the machine's features and types of GPUs, by their names in small letters.
  std::map<std::string, std::string> features;
  std::map<std::string, std::string> gpu_types;
  bool has_default_partition = false;
  bool suspends = false;
  bool accounting = false;     // it needs slurmdbd
  bool states_memory = false;  // The machine or the user's file gives the nodes' memory.
  // If true, a job without a limited request for memory must ask for a megabyte. Slurm would give
  // it all the memory of its nodes, which the user's file does not mean.
  bool needs_least_memory = false;
  // If true, a job must get the very cores that Slurm names, since it may be suspended and Slurm
  // resumes it once those are free.
  bool cores_matter = false;
  std::vector<std::string> warnings;

  // A list for Slurm of the hosts that `nodes` touch. `hosts` are those of HostsOf.
  std::string NamesOf(const std::vector<NodeRange>& hosts, const NodeSet& nodes) const;
  // Slurm's name for a partition of the machine or of the user's file, or null.
  const std::string* PartitionOrNull(const std::string& name) const;
};

struct SiteSetting {
  std::string conf_folder;  // from which a relative PluginDir counts
  std::string private_folder;
  std::string system_plugins;
  bool can_account = false;
  Allocate allocate = Allocate::kNodes;
  bool jobs_name_memory = false;
  bool shares_nodes_by_default = false;  // If true, no SelectType means select/cons_tres.
};

absl::StatusOr<SiteConf> AdaptConf(const std::vector<ConfLine>& lines, const Machine& machine,
                                   const SiteSetting& setting);

}  // namespace batchloop
