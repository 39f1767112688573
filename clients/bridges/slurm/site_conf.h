#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/slurm/site_power.h"
#include "simcore/machine/machine.h"
#include "simcore/model/options.h"

namespace batchloop {

inline constexpr uint64_t kMegabyte = 1 << 20;  // Slurm's unit of memory

// The user's slurm.conf, made to fit a private slurmctld and the simulated machine.
struct SiteConf {
  std::string slurm_conf;
  std::map<std::string, std::string> files;  // those beside it, by name
  std::string cluster;
  std::vector<std::string> host_names;
  absl::flat_hash_map<std::string, uint32_t> host_ids;  // the places of those
  std::vector<std::string> partitions;
  std::set<std::string> partition_qos;  // in small letters
  // Slurm's words for the machine's features and types of GPUs, by their names in small letters.
  std::map<std::string, std::string> features;
  std::map<std::string, std::string> gpu_types;
  uint32_t max_array_size = 1001;       // A task has a lower number.
  double longest_dependency_delay = 0;  // as in SiteSetting
  uint32_t most_cores = 1;              // of any host
  // Whether sbatch works out a job's nodes from --ntasks and --ntasks-per-node, as it does since
  // Slurm 24.05. Before, such a job counted as one of a single node until it started.
  bool sbatch_counts_nodes = false;
  bool has_default_partition = false;
  bool has_site_topology = false;  // If false, topology.conf is made from the machine.
  bool has_gres = false;           // Some node has GPUs or other generic resources.
  bool suspends = false;
  bool accounting = false;     // it needs slurmdbd
  bool states_memory = false;  // The machine or the user's file gives the nodes' memory.
  // If true, a job without a limited request for memory must ask for a megabyte. Slurm would give
  // it all the memory of its nodes, which the user's file does not mean.
  bool needs_least_memory = false;
  // If true, a job must get the very cores that Slurm names, since it may be suspended and Slurm
  // resumes it once those are free.
  bool cores_matter = false;
  PowerRules power;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  // A list for Slurm of the hosts that `nodes` touch. `hosts` are those of HostsOf.
  std::string NamesOf(const std::vector<NodeRange>& hosts, const NodeSet& nodes) const;
  // Slurm's name for a partition of the machine or of the user's file, or null.
  const std::string* PartitionOrNull(const std::string& name) const;
};

// The user's files. Those that are not there have no lines.
struct SiteFiles {
  std::vector<ConfLine> conf;
  std::vector<ConfLine> gres;
  std::vector<ConfLine> topology;
  std::string topology_yaml;  // from Slurm 25.05 on, in place of topology.conf
};

struct SiteSetting {
  std::string conf_folder;  // from which a relative PluginDir counts
  std::string private_folder;
  std::string system_plugins;
  std::string version;  // of the running Slurm
  ConfReview review;    // If empty, Slurm is taken to know every key.
  bool can_account = false;
  Allocate allocate = Allocate::kNodes;
  bool jobs_name_memory = false;
  double longest_dependency_delay = 0;  // the seconds in any such as "after:7+10"
  bool conf_is_machine = false;         // The machine was read from the same slurm.conf.
};

absl::StatusOr<SiteConf> AdaptConf(SiteFiles files, const Machine& machine,
                                   const SiteSetting& setting);

}  // namespace batchloop
