#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/model/reservation.h"

namespace batchloop {

// The reservations that have not ended, and what each keeps from the jobs of others. The simulation
// and a policy's view both use it, so they cannot disagree. Times are on the clock of the input.
class ReservationBook {
 public:
  struct Entry {
    AdvanceReservation reservation;
    NodeSet nodes;
    // Only for a reservation of shares, by node: its share, and what its owner's jobs hold.
    absl::flat_hash_map<uint32_t, NodeShare> reserved;
    absl::flat_hash_map<uint32_t, NodeShare> used;

    // Whether it limits a job whose walltime is over at `end`.
    bool Binds(const JobRequest& request, double end) const;
    // What it keeps on the node from a job that it binds.
    NodeShare UnusedOn(uint32_t node) const;
  };

  bool empty() const { return entries_.empty(); }
  const std::vector<Entry>& entries() const { return entries_; }  // in the order of their making
  const Entry* FindOrNull(std::string_view name) const;

  // The caller must then report each job that holds nodes, by NoteHeldInNewest().
  void Add(AdvanceReservation reservation);
  void Remove(std::string_view name);

  // Whether the next two change anything for this job.
  bool CountsUseBy(const JobRequest& request) const;
  // A job is promised `share` of each of `nodes`, or no longer is.
  void NoteHeld(const JobRequest& request, NodeRange nodes, const NodeShare& share);
  void NoteReleased(const JobRequest& request, NodeRange nodes, const NodeShare& share);
  void NoteHeldInNewest(const JobRequest& request, NodeRange nodes, const NodeShare& share);

  // For a job whose walltime is over at `end`: the nodes of the reservations that bind it, and what
  // those keep from it on one node at the worst moment. Of a node that is reserved whole, that is
  // more than it has.
  NodeSet NodesReservedFrom(const JobRequest& request, double end) const;
  NodeShare KeptFrom(const JobRequest& request, double end, uint32_t node) const;
  // The first that binds the job and keeps anything from it on the node.
  const Entry* FirstToKeepOrNull(const JobRequest& request, double end, uint32_t node) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace batchloop
