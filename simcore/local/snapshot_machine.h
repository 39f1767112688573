#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <span>
#include <string>
#include <vector>

#include "simcore/formats/scenario_reader.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// Lets the snapshot tell what the user has left open: the whole machine, the cores of a flat
// one's nodes, and whether jobs share nodes.
absl::Status CompleteMachine(const Snapshot& snapshot, Inputs& inputs);

// Which hosts of the machine a snapshot's names stand for.
class SnapshotHosts {
 public:
  // On a machine whose hosts have other names, the snapshot's stand for its first ones, in order.
  static absl::StatusOr<SnapshotHosts> Match(const Snapshot& snapshot, const Machine& machine,
                                             std::vector<std::string>& warnings);

  // Without those that the machine lacks.
  NodeList Find(std::span<const std::string> names) const;

 private:
  absl::flat_hash_map<std::string, uint32_t> hosts_;
};

}  // namespace batchloop
