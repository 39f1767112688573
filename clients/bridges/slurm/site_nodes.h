#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "clients/bridges/slurm/site_conf.h"
#include "simcore/formats/platforms/slurm_conf.h"

namespace batchloop {

// "KEY=VALUE", with the quotes that Slurm needs.
std::string ConfText(const ConfEntry& entry);

// The nodes of a private slurmctld. The machine gives their hardware. The nodes of the user's
// slurm.conf lend them their names, their weights, and what the machine does not state.
class SiteNodes {
 public:
  SiteNodes(const Machine& machine, SiteConf& conf);

  absl::Status Read(const ConfLine& line);  // one that begins with NodeName
  void AddSet(const std::string& name) { node_sets_.insert(name); }

  // After the last of those: writes the nodes and the topology, and fills in what `conf` tells of
  // them. The attributes of the file that it does not use are added to `dropped`.
  void Write(std::set<std::string>& dropped);

  // These two come after Write. A list with all the site's nodes stands for all the machine's.
  absl::StatusOr<std::string> NodesIn(const ConfEntry& list) const;
  std::string NamesOf(const NodeSet& nodes) const;

 private:
  // The text of each attribute, by its key in small letters.
  using Attributes = std::map<std::string, std::string>;

  bool MachineHasSiteNames() const;
  void ChooseNames(bool by_name);
  std::string AttributesOf(size_t host, std::set<std::string>& replaced);
  void WriteTopology();

  const Machine& machine_;
  SiteConf& conf_;
  std::vector<NodeRange> hosts_;
  NodeShare largest_host_;
  Attributes default_attributes_;
  std::vector<Attributes> attributes_of_lines_;
  absl::flat_hash_map<std::string, size_t> lines_by_name_;  // of the site's nodes
  std::vector<std::string> first_names_;                    // no more than there are hosts
  absl::flat_hash_set<std::string> host_names_;
  std::set<std::string> node_sets_;
  std::set<std::string> unused_keys_;
};

}  // namespace batchloop
