#include "simcore/batch/reservation_check.h"

#include <algorithm>

#include "simcore/base/limits.h"
#include "simcore/batch/request_check.h"
#include "simcore/batch/shortage.h"
#include "simcore/model/instants.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::Status CheckTerms(const ReservationBook& book, const AdvanceReservation& reservation,
                        double now) {
  if (reservation.name.empty()) return BadInput("expected a name");
  if (book.FindOrNull(reservation.name) != nullptr)
    return BadInput("there is a reservation \"{}\" already", reservation.name);
  const double start = reservation.start;
  const double end = reservation.end;
  if (!(start >= 0 && start <= limits::kSeconds))
    return BadInput("expected a start from 0 to {}, found {}", limits::kSeconds, start);
  if (!(end > std::max(start, now) && (end <= limits::kSeconds || end == kNever))) {
    return BadInput("expected an end after its start ({}) and after now ({}), up to {}, found {}",
                    start, now, limits::kSeconds, end);
  }
  if (reservation.shares.empty()) return absl::OkStatus();
  for (const ShareRun& run : reservation.shares) {
    if (run.share == NodeShare{}) return BadInput("expected cores, GPUs or memory in each share");
  }
  return CheckRuns(reservation.shares, reservation.nodes.size());
}

// All that competes with a new reservation for its nodes.
class Rivals {
 public:
  Rivals(const Machine& machine, const ReservationBook& book, const AdvanceReservation& reservation,
         std::span<const Claimant> claimants)
      : machine_(machine), nodes_(reservation.nodes) {
    for (const ReservationBook::Entry& other : book.entries()) {
      if (ComesBefore(other.reservation.start, reservation.end) &&
          ComesBefore(reservation.start, other.reservation.end) && other.nodes.Overlaps(nodes_)) {
        overlapping_.Add(other.reservation);
      }
    }
    for (const auto& [job, pledge, until] : claimants) {
      if (ComesBefore(reservation.start, until) && !reservation.IsOwnedBy(job->request))
        AddJob(job->request, FootprintOf(machine, *job, *pledge.nodes, *pledge.shares));
    }
  }

  absl::Status CheckRoom(uint32_t node, const NodeShare& needed) const {
    NodeShare free = CapacityOf(machine_, node);
    if (!free.Covers(needed)) return Refuse(Reason::kHardware, "its hardware", node, free, needed);
    if (const auto jobs = taken_.find(node); jobs != taken_.end()) free -= jobs->second;
    if (!free.Covers(needed)) {
      return Refuse(ShortageOf(free, needed).reason, "jobs whose walltime reaches past its start",
                    node, free, needed);
    }
    const JobRequest nobody;
    free -= overlapping_.KeptFrom(nobody, kNever, node);
    if (free.Covers(needed)) return absl::OkStatus();
    const std::string& name =
        overlapping_.FirstToKeepOrNull(nobody, kNever, node)->reservation.name;
    return Refuse(Reason::kReserved, fmt::format("the reservation \"{}\"", name), node, free,
                  needed);
  }

 private:
  void AddJob(const JobRequest& request, const Footprint& footprint) {
    // A job inside its owner's reservation must not count twice.
    NotePromise(request, {}, footprint, overlapping_);
    for (const Stretch& stretch : footprint) {
      ForEachNode(nodes_.Intersection(NodeSet(stretch.nodes)),
                  [&](uint32_t node) { taken_[node] += stretch.share; });
    }
  }

  absl::Status Refuse(Reason reason, std::string_view cause, uint32_t node, const NodeShare& free,
                      const NodeShare& needed) const {
    return WithReason(reason,
                      BadInput("because of {}, node {} ({}) is {}", cause, node,
                               machine_.NameOf(ResourceId{node}), ShortageOf(free, needed).text));
  }

  const Machine& machine_;
  NodeSet nodes_;
  ReservationBook overlapping_;
  absl::flat_hash_map<uint32_t, NodeShare> taken_;  // by jobs
};

}  // namespace

absl::Status CheckReservation(const Machine& machine, const ReservationBook& book,
                              const AdvanceReservation& reservation,
                              std::span<const Claimant> claimants, double now) {
  if (book.entries().size() >= limits::kReservations)
    return PastLimit("the simulation is", "{} reservations", limits::kReservations);
  RETURN_IF_ERROR(WithReason(Reason::kBadReservation, CheckTerms(book, reservation, now)));
  const Rivals rivals(machine, book, reservation, claimants);
  const bool whole = reservation.shares.empty();
  const NodeShares one_run = {{static_cast<uint32_t>(reservation.nodes.size()), {}}};
  absl::Status status;
  ForEachShare(reservation.nodes, whole ? one_run : reservation.shares,
               [&](NodeRange nodes, const NodeShare& share) {
                 for (uint32_t node = nodes.begin; status.ok() && node < nodes.end; ++node) {
                   NodeShare needed = whole ? CapacityOf(machine, node) : share;
                   if (needed.memory == kUnlimitedMemory) needed.memory = 0;
                   status = rivals.CheckRoom(node, needed);
                 }
               });
  return status;
}

}  // namespace batchloop
