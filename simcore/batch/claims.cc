#include "simcore/batch/claims.h"

#include <algorithm>

#include "simcore/batch/reservation_check.h"
#include "simcore/batch/shortage.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status Claims::CheckIds(const NodeList& nodes) const {
  const NodeSet set(nodes);
  const uint32_t count = machine_.num_nodes();
  if (set.size() != nodes.size())
    return WithReason(Reason::kBadNodes, BadInput("a node is named twice"));
  if (set.empty()) return WithReason(Reason::kBadNodes, BadInput("expected one or more nodes"));
  if (set.ranges().back().end <= count) return absl::OkStatus();
  return WithReason(Reason::kBadNodes, BadInput("there is no node {}; expected 0 to {}",
                                                set.ranges().back().end - 1, count - 1));
}

absl::Status Claims::CheckUsable(const NodeSet& nodes, bool may_be_drained) const {
  const OutageClock& outages = resources_.machine_state().outages();
  for (const auto& [unusable, why] : {std::pair{&outages.down(), "down"},
                                      {&outages.drained(), "drained"},
                                      {&sleepers(), "asleep; wake them first"}}) {
    if (!unusable->Overlaps(nodes) || (may_be_drained && unusable == &outages.drained())) continue;
    return WithReason(
        Reason::kOfflineNodes,
        BadInput("the nodes {} are {}", ToString(unusable->Intersection(nodes).ranges()), why));
  }
  return absl::OkStatus();
}

bool Claims::AreUnclaimed(const NodeSet& nodes) const {
  const NodeSet& available = resources_.nodes().available();
  return !taken_.Overlaps(nodes) &&
         (available.Contains(nodes) || available.Contains(nodes.Without(returned_)));
}

absl::Status Claims::ClaimNodes(Pledge before, Pledge after, bool may_be_drained) {
  const NodeList& nodes = *after.nodes;
  const auto [lost, gained] = MovesBetween(before.in_use(), nodes);
  const bool shared = resources_.allocates_shares() || resources_.nodes().shared();
  const bool unclaimed = !shared && AreUnclaimed(gained);
  // Unclaimed nodes exist, and are none of those that the job keeps. That saves sorting them all.
  if (!unclaimed || before.in_use().size() - lost.size() + gained.size() != nodes.size())
    RETURN_IF_ERROR(CheckIds(nodes));
  RETURN_IF_ERROR(CheckUsable(gained, may_be_drained));
  if (shared) return absl::OkStatus();
  if (!unclaimed) {
    NodeSet busy = gained.Without(returned_).Without(resources_.nodes().available());
    busy.Add(taken_.Intersection(gained));
    return WithReason(Reason::kBusyNodes,
                      BadInput("expected free nodes, but another job holds or is promised {}",
                               ToString(busy.ranges())));
  }
  taken_.Remove(lost);
  returned_.Add(lost);
  taken_.Add(gained);
  returned_.Remove(gained);
  return absl::OkStatus();
}

absl::Status Claims::ClaimAmounts(const Job& job, double until, Pledge before, Pledge after) {
  const bool counted = resources_.CountsAmountsOf(job);
  if (!counted && book().empty()) return absl::OkStatus();
  const Footprint old_footprint = FootprintOf(job, before);
  const Footprint new_footprint = FootprintOf(job, after);
  if (counted) {
    Subtract(old_footprint);
    RETURN_IF_ERROR(AddIfItFits(new_footprint, after.shares->empty()));
  }
  if (book().empty()) return absl::OkStatus();
  if (book().CountsUseBy(job.request))
    NotePromise(job.request, old_footprint, new_footprint, OwnBook());
  return CheckUnreserved(job, until, old_footprint, new_footprint);
}

void Claims::Withdraw(const Job& job, Pledge pledge) {
  if (pledge.nodes->empty()) return;
  if (!resources_.allocates_shares()) {
    const NodeSet nodes(pledge.in_use());
    taken_.Remove(nodes);
    returned_.Add(nodes);
  }
  if (resources_.CountsAmountsOf(job)) Subtract(FootprintOf(job, pledge));
  if (book().CountsUseBy(job.request))
    NotePromise(job.request, FootprintOf(job, pledge), {}, OwnBook());
}

NodeShare& Claims::PromisedOn(uint32_t node) {
  return promised_.try_emplace(node, resources_.shares().PromisedOn(node)).first->second;
}

void Claims::Subtract(const Footprint& footprint) {
  for (const auto& [nodes, share] : footprint) {
    for (uint32_t node = nodes.begin; node < nodes.end; ++node) PromisedOn(node) -= share;
  }
}

absl::Status Claims::AddIfItFits(const Footprint& footprint, bool whole_nodes) {
  absl::Status status;
  for (const Stretch& stretch : footprint) {
    machine_.ForEachRun(stretch.nodes, [&](NodeRange part, const HostRun& run) {
      const NodeShare capacity = CapacityOf(machine_.KindOf(run));
      for (uint32_t node = part.begin; status.ok() && node < part.end; ++node) {
        NodeShare& promised = PromisedOn(node);
        const NodeShare free = capacity - promised;
        promised += stretch.share;
        if (free.Covers(stretch.share)) continue;
        const Shortage shortage = ShortageOf(free, stretch.share);
        // A scheduler that knows nothing of shares knows only this reason.
        const bool busy_node = whole_nodes && shortage.reason == Reason::kBusyCores;
        status = WithReason(
            busy_node ? Reason::kBusyNodes : shortage.reason,
            BadInput("node {} ({}) is {}", node, machine_.NameOf(ResourceId{node}), shortage.text));
      }
    });
  }
  return status;
}

absl::Status Claims::CheckUnreserved(const Job& job, double until, const Footprint& before,
                                     const Footprint& after) {
  const NodeSet reserved = book().NodesReservedFrom(job.request, until);
  if (reserved.empty()) return absl::OkStatus();
  absl::flat_hash_map<uint32_t, NodeShare> had = ByNode(before);
  for (const auto& [nodes, share] : after) {
    const NodeShare counted = resources_.CountsAmountsOf(job) ? share : NodeShare{};
    const NodeSet touched = reserved.Intersection(NodeSet(nodes));
    for (const NodeRange range : touched.ranges()) {
      for (uint32_t node = range.begin; node < range.end; ++node) {
        NodeShare open = CapacityOf(machine_, node) - (PromisedOn(node) - counted) -
                         book().KeptFrom(job.request, until, node);
        open += had[node] - open;  // A job may keep what it has, even if it has come to overlap.
        if (open.Covers(share)) continue;
        const ReservationBook::Entry& entry = *book().FirstToKeepOrNull(job.request, until, node);
        return WithReason(
            Reason::kReserved,
            BadInput("the job's walltime reaches into the reservation \"{}\", which leaves node {} "
                     "({}) {}",
                     entry.reservation.name, node, machine_.NameOf(ResourceId{node}),
                     ShortageOf(open, share).text));
      }
    }
  }
  return absl::OkStatus();
}

bool Claims::AreIdle(const NodeSet& nodes) const {
  if (taken_.Overlaps(nodes) || !resources_.nodes().Free().Contains(nodes)) return false;
  return std::none_of(promised_.begin(), promised_.end(), [&nodes](const auto& entry) {
    return entry.second.cores > 0 &&
           nodes.Contains(NodeSet(NodeRange{entry.first, entry.first + 1}));
  });
}

absl::Status Claims::SetPower(const SetPowerState& to, const NodeSet& with_memory) {
  RETURN_IF_ERROR(CheckIds(to.nodes));
  const NodeSet nodes(to.nodes);
  if (resources_.nodes().shared())
    return BadInput("power states cannot change where jobs may share nodes");
  if (!sleepers_) sleepers_ = sleepers();
  for (const NodeGroup& group : machine_.info().groups) {
    const NodeSet part = group.nodes.Intersection(nodes);
    if (part.empty()) continue;
    const std::vector<PowerState>& states = group.power.states;
    if (to.state >= states.size() || states[to.state].role == PowerRole::kTransition ||
        (states[to.state].role == PowerRole::kComputing &&
         states[to.state].flops_per_second <= 0)) {
      return WithReason(Reason::kHardware,
                        BadInput("node {} has no power state {} to compute or sleep in",
                                 part.ranges().front().begin, to.state));
    }
    if (group.HostsAround(part) != part)
      return WithReason(Reason::kBadNodes, BadInput("expected all cores of each host"));
    if (states[to.state].role != PowerRole::kSleep) {
      sleepers_->Remove(part);
      continue;
    }
    if (!AreIdle(part)) {
      return WithReason(
          Reason::kBusyNodes,
          BadInput("expected nodes that no job has held or been promised in this step"));
    }
    if (with_memory.Overlaps(part)) {
      return WithReason(Reason::kBusyNodes,
                        BadInput("a suspended job keeps its memory on the nodes {}",
                                 ToString(with_memory.Intersection(part).ranges())));
    }
    sleepers_->Add(part);
  }
  return absl::OkStatus();
}

absl::Status Claims::Reserve(const AdvanceReservation& reservation,
                             std::span<const Claimant> claimants, double now) {
  RETURN_IF_ERROR(CheckIds(reservation.nodes));
  RETURN_IF_ERROR(CheckReservation(machine_, book(), reservation, claimants, now));
  OwnBook().Add(reservation);
  for (const auto& [job, pledge, until] : claimants) {
    if (reservation.IsOwnedBy(job->request))
      NoteEarlierPromise(job->request, FootprintOf(*job, pledge), OwnBook());
  }
  return absl::OkStatus();
}

absl::Status Claims::Cancel(const std::string& reservation) {
  if (book().FindOrNull(reservation) == nullptr) {
    return WithReason(Reason::kBadReservation,
                      BadInput("there is no reservation \"{}\", or it has ended", reservation));
  }
  OwnBook().Remove(reservation);
  return absl::OkStatus();
}

}  // namespace batchloop
