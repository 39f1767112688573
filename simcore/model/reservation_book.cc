#include "simcore/model/reservation_book.h"

#include <algorithm>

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
  NodeShare kept;
  for (const Entry& entry : entries_) {
    if (!entry.Binds(request, end)) continue;
    const NodeShare unused = entry.UnusedOn(node);
    if (unused == kWholeNode) return unused;
    kept += unused;
  }
  return kept;
}

}  // namespace batchloop
