#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/formats/platforms/slurm_records.h"
#include "simcore/formats/text/host_list.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// The nodes of a slurm.conf, numbered in the order of the file, and the names for sets of them.
class SlurmNodes {
 public:
  SlurmNodes(uint32_t max_nodes, ConfWarnings& warnings)
      : max_nodes_(max_nodes), warnings_(warnings) {}

  // Fills in all of `inventory` but its partitions and switches. `gres` has the lines of gres.conf.
  absl::Status Read(std::span<const ConfLine> conf, std::span<const ConfLine> gres,
                    Inventory& inventory);

  // The nodes in a list of hosts, node sets, "feature{NAME}" and "ALL". It warns of other names.
  absl::StatusOr<NodeSet> Find(const ConfEntry& list);
  // The names in a list of anything else, such as switches.
  absl::StatusOr<std::vector<std::string>> Expand(const ConfEntry& list);

 private:
  using Hardware = std::tuple<uint32_t, uint64_t, uint32_t, std::string, std::vector<std::string>>;

  absl::Status AddNodes(const ConfEntry& list, const ConfLine& attributes, Inventory& inventory);
  absl::Status AddGpuTypes(std::span<const ConfLine> gres, const Inventory& inventory);
  absl::Status AddNodeSet(const ConfLine& line);
  absl::StatusOr<uint32_t> IndexOf(const NodeKind& kind, const std::string& origin);
  void GatherKinds(Inventory& inventory);

  uint32_t max_nodes_;
  ConfWarnings& warnings_;
  HostLists lists_;
  size_t ranges_found_ = 0;
  std::vector<NodeKind> kinds_;  // without their nodes
  std::map<Hardware, uint32_t> kind_indices_;
  std::vector<uint32_t> kind_of_node_;
  absl::flat_hash_map<std::string, NodeSet> sets_;  // also one for each node, and each feature
};

}  // namespace batchloop
