#include "simcore/model/reservation_book.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "simcore/model/instants.h"

namespace batchloop {

namespace {

constexpr NodeShare kWholeNode{UINT32_MAX, UINT32_MAX, UINT64_MAX};

template <typename Change>
void ChangeUse(ReservationBook::Entry& entry, const JobRequest& request, NodeRange nodes,
               Change change) {
  if (entry.reserved.empty() || !entry.reservation.IsOwnedBy(request)) return;
  ForEachNode(entry.nodes.Intersection(NodeSet(nodes)),
              [&](uint32_t node) { change(entry.used[node]); });
}

}  // namespace

bool ReservationBook::Entry::Binds(const JobRequest& request, double end) const {
  return ComesBefore(reservation.start, end) && !reservation.IsOwnedBy(request);
}

NodeShare ReservationBook::Entry::UnusedOn(uint32_t node) const {
  if (reserved.empty())
    return nodes.Overlaps(NodeSet(NodeRange{node, node + 1})) ? kWholeNode : NodeShare{};
  const auto share = reserved.find(node);
  if (share == reserved.end()) return {};
  const auto held = used.find(node);
  return held != used.end() ? share->second - held->second : share->second;
}

const ReservationBook::Entry* ReservationBook::FindOrNull(std::string_view name) const {
  const auto found = std::find_if(entries_.begin(), entries_.end(), [name](const Entry& entry) {
    return entry.reservation.name == name;
  });
  return found != entries_.end() ? &*found : nullptr;
}

void ReservationBook::Add(AdvanceReservation reservation) {
  Entry& entry = entries_.emplace_back(Entry{std::move(reservation)});
  entry.nodes = NodeSet(entry.reservation.nodes);
  if (entry.reservation.shares.empty()) return;
  ForEachShare(entry.reservation.nodes, entry.reservation.shares,
               [&entry](NodeRange nodes, const NodeShare& share) {
                 for (uint32_t node = nodes.begin; node < nodes.end; ++node)
                   entry.reserved[node] = share;
               });
}

void ReservationBook::Remove(std::string_view name) {
  if (const Entry* entry = FindOrNull(name))
    entries_.erase(entries_.begin() + (entry - entries_.data()));
}

bool ReservationBook::CountsUseBy(const JobRequest& request) const {
  return std::any_of(entries_.begin(), entries_.end(), [&request](const Entry& entry) {
    return !entry.reserved.empty() && entry.reservation.IsOwnedBy(request);
  });
}

void ReservationBook::NoteHeld(const JobRequest& request, NodeRange nodes, const NodeShare& share) {
  for (Entry& entry : entries_)
    ChangeUse(entry, request, nodes, [&share](NodeShare& used) { used += share; });
}

void ReservationBook::NoteReleased(const JobRequest& request, NodeRange nodes,
                                   const NodeShare& share) {
  for (Entry& entry : entries_)
    ChangeUse(entry, request, nodes, [&share](NodeShare& used) { used -= share; });
}

void ReservationBook::NoteHeldInNewest(const JobRequest& request, NodeRange nodes,
                                       const NodeShare& share) {
  ChangeUse(entries_.back(), request, nodes, [&share](NodeShare& used) { used += share; });
}

NodeSet ReservationBook::NodesReservedFrom(const JobRequest& request, double end) const {
  NodeSet nodes;
  for (const Entry& entry : entries_) {
    if (entry.Binds(request, end)) nodes.Add(entry.nodes);
  }
  return nodes;
}

NodeShare ReservationBook::KeptFrom(const JobRequest& request, double end, uint32_t node) const {
  struct Change {
    double time;
    bool begins;
    NodeShare unused;
  };
  absl::InlinedVector<Change, 4> changes;
  for (const Entry& entry : entries_) {
    if (!entry.Binds(request, end)) continue;
    const NodeShare unused = entry.UnusedOn(node);
    if (unused == kWholeNode) return unused;
    if (unused == NodeShare{}) continue;
    changes.push_back({entry.reservation.start, true, unused});
    changes.push_back({entry.reservation.end, false, unused});
  }
  // Reservations that follow each other keep the same cores in turn, so they do not add up.
  std::sort(changes.begin(), changes.end(), [](const Change& a, const Change& b) {
    return std::pair(a.time, a.begins) < std::pair(b.time, b.begins);
  });
  NodeShare kept;
  NodeShare most;
  for (const Change& change : changes) {
    kept = change.begins ? kept + change.unused : kept - change.unused;
    most += kept - most;
  }
  return most;
}

const ReservationBook::Entry* ReservationBook::FirstToKeepOrNull(const JobRequest& request,
                                                                 double end, uint32_t node) const {
  const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return entry.Binds(request, end) && entry.UnusedOn(node) != NodeShare{};
  });
  return found != entries_.end() ? &*found : nullptr;
}

}  // namespace batchloop
