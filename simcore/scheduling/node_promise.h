#pragma once

#include <absl/container/btree_set.h>

#include <optional>
#include <utility>
#include <vector>

#include "simcore/scheduling/cluster_mirror.h"

namespace batchloop {

// EASY's promise to a blocked job in a mixed mirror. Its *shadow time* is the first at which enough
// of its nodes have room for it. Those that have room by then are *ready*.
//
// A large job stays blocked for many passes, so the promise follows the nodes that change, and is
// worked out anew only for another job, or if its time gets later.
class NodePromise {
 public:
  // Call it before the others, and again after any action.
  void Renew(JobIndex blocked, const ClusterMirror& view);

  double shadow_time() const { return shadow_time_; }
  // The number of ready nodes that the blocked job can do without.
  uint32_t spare_nodes() const { return static_cast<uint32_t>(spare_.size()); }
  // Whether a claim that lasts past the shadow time would take a ready node from the blocked job.
  bool IsHarmedBy(const Claim& claim, uint32_t node, const NodeRooms& rooms) const;
  // Whether a job with the demand could start now and last past the shadow time, maintenance and
  // reservations aside.
  bool AllowsLongJobOf(const JobDemand& demand, const ClusterMirror& view);

 private:
  using ReadyNodes = absl::btree_set<std::pair<double, uint32_t>>;  // by the time they have room

  bool CatchUp(const ClusterMirror& view);
  double WorkOut(const NodeSet& nodes, double from, const NodeRooms& rooms);
  bool ComesFree(const NodeRooms::Holding& holding) const;
  // When the node has room for the job, unless that is after `latest`.
  std::optional<double> ReadyAt(uint32_t node, double latest, const NodeRooms& rooms) const;
  void Add(uint32_t node, double ready);
  void Remove(uint32_t node);
  double TimeOfEnough() const;
  void DropThoseAfter(double time);

  std::optional<JobIndex> blocked_;
  const JobDemand* demand_ = nullptr;
  NodeSet nodes_;     // those that the blocked job may get
  NodeSet unusable_;  // the mirror's, when those were found
  double shadow_time_ = kNever;
  double renewed_at_ = 0;
  uint64_t seen_ = 0;  // in the log of changed nodes
  ReadyNodes needed_;  // the first of them, as many as the job's size
  ReadyNodes spare_;
  std::vector<std::optional<double>> ready_at_;  // by node
  NodeLog eased_;                                // the nodes that may have opened to long jobs
  std::vector<NodeBound> harmless_;              // by family of demands
};

}  // namespace batchloop
