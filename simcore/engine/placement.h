#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "simcore/machine/cohort.h"
#include "simcore/machine/machine.h"
#include "simcore/model/application.h"
#include "simcore/model/node_set.h"
#include "simcore/model/throttle.h"

namespace batchloop {

struct Team {
  NodeList nodes;
  absl::InlinedVector<uint32_t, 4> cohorts;  // in the order of their first ranks

  uint32_t size() const { return static_cast<uint32_t>(nodes.size()); }
};

// Which parts of its nodes may serve two activities at once. The others are mere bounds on a rate.
struct Contention {
  bool cpus = false;
  bool links = false;
  bool disks = false;
  bool speed_varies = false;  // so a CPU cannot be a mere bound either
};

// How one job lies on the machine, from one resize to the next.
struct Placement {
  std::vector<Cohort> cohorts;
  std::array<Team, 2> teams;
  Contention contention;
  LinkLayout layout;  // the global links that the job owns
  Throttle throttle;
  uint32_t ranks_per_node = 1;
  bool own_cores = false;  // as in PlacementRules

  const Team& team(TeamId id) const { return teams[Raw(id)]; }
  uint32_t RanksOf(TeamId id) const { return team(id).size() * ranks_per_node; }
};

struct PlacementRules {
  bool shares_nodes = false;    // other jobs may run on the same cores and GPUs
  bool has_neighbours = false;  // other jobs may run on the nodes' other cores and GPUs
  bool own_cores = false;       // the job has a share or names its cores, so each rank has one
  bool separate_ranks = false;  // every rank is a cohort of its own
  uint32_t ranks_per_node = 1;
};

// Splits `nodes` into as few cohorts as the application allows. Engines see one rank on each.
Placement Place(const Machine& machine, const ApplicationTraits& traits, const NodeList& nodes,
                const NodeSet& added, PlacementRules rules);

// Turns each cohort, which is one node, into one for each of its ranks.
Placement SplitIntoRanks(const Placement& nodes);

}  // namespace batchloop
