#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/slurm/site_conf.h"
#include "clients/bridges/slurm/site_keys.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// The nodes of a private slurmctld. They are those of the user's slurm.conf, with all their
// attributes, except where the simulated machine has other hardware or another number of nodes.
class SiteNodes {
 public:
  // `is_machine` tells whether the machine was read from that file.
  SiteNodes(const Machine& machine, bool is_machine, SiteConf& conf, DroppedKeys& dropped);

  absl::Status Read(const ConfLine& line);  // one that begins with NodeName
  void AddSet(const std::string& name) { node_sets_.insert(name); }

  // After the last of those: writes the nodes, and fills in what `conf` tells of them.
  void Write();

  // The others come after Write.

  // `site` has the lines of the user's topology.conf, if there is one.
  absl::Status WriteTopology(const std::vector<ConfLine>& site);
  // Of a partition or a set. A list with all the site's nodes stands for all the machine's.
  absl::StatusOr<std::string> NodesIn(const ConfEntry& list);
  std::string NamesOf(const NodeSet& nodes) const;
  // Fails if the machine has more nodes than the file, and no list has taken them in.
  absl::Status ExpectAllPlaced() const;
  // Such as "gpu" and "nic".
  const std::set<std::string>& gres_names() const { return gres_names_; }
  // Without their idle times.
  const std::vector<PowerRules::Host>& power_of_hosts() const { return power_of_hosts_; }

 private:
  // What one line of the file says of its nodes.
  struct Described {
    ConfLine attributes;
    NodeKind hardware;
    PowerRules::Host power;
  };

  void ChooseNames();
  // Takes these keys out of `attributes`.
  void Replace(std::span<const char* const> keys, ConfLine& attributes);
  void FitMemory(const NodeShare& has, const Described& site, ConfLine& attributes);
  void FitGpus(const HostKind& kind, const Described& site, ConfLine& attributes);
  std::string AttributesOf(const HostKind& kind, const Described& site);
  void WriteTopologyOfMachine();

  const Machine& machine_;
  bool is_machine_;
  SiteConf& conf_;
  DroppedKeys& dropped_;
  std::vector<NodeRange> hosts_;
  NodeShare largest_host_;
  ConfLine default_attributes_;
  std::vector<Described> lines_;
  absl::flat_hash_map<std::string, size_t> lines_by_name_;  // of the site's nodes
  std::vector<std::string> first_names_;                    // no more than there are hosts
  std::set<std::string> unplaced_;  // hosts that the file lacks, and that are in no list yet
  std::vector<PowerRules::Host> power_of_hosts_;
  std::set<std::string> node_sets_;
  std::set<std::string> gres_names_ = {"gpu"};
};

}  // namespace batchloop
