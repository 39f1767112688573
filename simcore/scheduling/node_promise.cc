#include "simcore/scheduling/node_promise.h"

#include <algorithm>
#include <queue>

#include "simcore/model/instants.h"
#include "simcore/scheduling/opening.h"

namespace batchloop {

void NodePromise::Renew(JobIndex blocked, const ClusterMirror& view) {
  const NodeRooms& rooms = view.rooms();
  if (blocked_ != blocked || !CatchUp(view)) {
    blocked_ = blocked;
    demand_ = view.job(blocked).demand;
    unusable_ = view.unusable();
    ready_at_.resize(rooms.size());
    Opening opening = FirstOpening(blocked, view, [&](const NodeSet& nodes, double from) {
      return WorkOut(nodes, from, rooms);
    });
    shadow_time_ = opening.time;
    nodes_ = std::move(opening.nodes);
    eased_.Forget();
  }
  seen_ = rooms.changed().end();
  renewed_at_ = view.now();
}

// Returns false if the promise must be worked out anew.
bool NodePromise::CatchUp(const ClusterMirror& view) {
  const NodeRooms& rooms = view.rooms();
  const auto news = rooms.changed().Since(seen_);
  if (!news || !view.reservations().empty()) return false;
  if (news->empty() && renewed_at_ == view.now()) return true;
  const double end = shadow_time_ + view.job(blocked_.value()).seconds;
  if (!view.maintenance().empty() && !ComesBefore(end, view.maintenance().front().start))
    return false;
  if (view.unusable() != unusable_ || nodes_ != demand_->nodes.Without(unusable_)) return false;

  for (const uint32_t node : *news) {
    eased_.Add(node);
    if (!HasNode(nodes_, node)) continue;
    Remove(node);
    if (const std::optional<double> ready = ReadyAt(node, shadow_time_, rooms)) Add(node, *ready);
  }
  const double time = TimeOfEnough();
  // If a job has outlasted its planned time, more nodes become ready as time passes.
  if (ComesBefore(shadow_time_, time) || !ComesBefore(view.now(), time)) return false;
  shadow_time_ = time;
  DropThoseAfter(time);
  return true;
}

double NodePromise::WorkOut(const NodeSet& nodes, double from, const NodeRooms& rooms) {
  for (ReadyNodes* part : {&needed_, &spare_}) {
    for (const auto& [time, node] : *part) ready_at_[node].reset();
    part->clear();
  }
  // Most nodes that seem ready in time are outdone by later ones, so the sets are filled last.
  std::vector<std::pair<double, uint32_t>> found;
  std::priority_queue<double> earliest;
  double time = kNever;
  ForEachNode(nodes, [&](uint32_t node) {
    if (ComesBefore(time, rooms.first_end(node)) && !rooms.Fits(demand_->claim, node)) return;
    const std::optional<double> ready = ReadyAt(node, time, rooms);
    if (!ready) return;
    found.emplace_back(*ready, node);
    if (earliest.size() == demand_->size) {
      if (*ready >= earliest.top()) return;
      earliest.pop();
    }
    earliest.push(*ready);
    if (earliest.size() == demand_->size) time = std::max(from, earliest.top());
  });
  std::erase_if(found, [time](const auto& entry) { return ComesBefore(time, entry.first); });
  std::sort(found.begin(), found.end());
  for (const auto& [ready, node] : found) {
    ready_at_[node] = ready;
    ReadyNodes& part = needed_.size() < demand_->size ? needed_ : spare_;
    part.emplace_hint(part.end(), ready, node);
  }
  return time;
}

// A job that came later and has no planned end does not count as ending. Its room would be handed
// out again and again, and the blocked job would never start.
bool NodePromise::ComesFree(const NodeRooms::Holding& holding) const {
  return holding.end != kNever || holding.job < blocked_;
}

std::optional<double> NodePromise::ReadyAt(uint32_t node, double latest,
                                           const NodeRooms& rooms) const {
  const NodeShare need = rooms.Need(demand_->claim, node);
  NodeShare room = rooms.room(node);
  double ready = -kNever;
  for (const NodeRooms::Holding& holding : rooms.holdings(node)) {
    if (room.Covers(need) || ComesBefore(latest, holding.end)) break;
    if (ComesFree(holding)) room += holding.share;
    ready = holding.end;
  }
  return room.Covers(need) ? std::optional(ready) : std::nullopt;
}

void NodePromise::Add(uint32_t node, double ready) {
  ready_at_[node] = ready;
  needed_.emplace(ready, node);
  if (needed_.size() > demand_->size) spare_.insert(needed_.extract(std::prev(needed_.end())));
}

void NodePromise::Remove(uint32_t node) {
  const std::optional<double> ready = std::exchange(ready_at_[node], std::nullopt);
  if (!ready || spare_.erase({*ready, node}) > 0) return;
  needed_.erase({*ready, node});
  if (!spare_.empty()) needed_.insert(spare_.extract(spare_.begin()));
}

double NodePromise::TimeOfEnough() const {
  return needed_.size() < demand_->size ? kNever : needed_.rbegin()->first;
}

void NodePromise::DropThoseAfter(double time) {
  while (!spare_.empty() && ComesBefore(time, spare_.rbegin()->first)) {
    const uint32_t node = spare_.extract(std::prev(spare_.end())).value().second;
    ready_at_[node].reset();
    eased_.Add(node);
  }
}

bool NodePromise::IsHarmedBy(const Claim& claim, uint32_t node, const NodeRooms& rooms) const {
  // While too few nodes can get ready, the job may need any of the others too.
  if (!ready_at_[node]) return needed_.size() < demand_->size && HasNode(demand_->nodes, node);
  const NodeShare both = rooms.Need(claim, node) + rooms.Need(demand_->claim, node);
  if (!rooms.capacity(node).Covers(both)) return true;
  NodeShare room = rooms.room(node);
  for (const NodeRooms::Holding& holding : rooms.holdings(node)) {
    if (ComesBefore(shadow_time_, holding.end)) break;
    if (ComesFree(holding)) room += holding.share;
  }
  return !room.Covers(both);
}

bool NodePromise::AllowsLongJobOf(const JobDemand& demand, const ClusterMirror& view) {
  const NodeRooms& rooms = view.rooms();
  harmless_.resize(view.demands().families().size());
  NodeBound& bound = harmless_[demand.family];
  const auto is_harmless = [&](uint32_t node) { return !IsHarmedBy(demand.claim, node, rooms); };
  const uint64_t most = bound.Get(eased_, [&](uint32_t node) {
    return rooms.Fits(demand.claim, node) && is_harmless(node) && HasNode(demand.nodes, node);
  });
  if (most + spare_nodes() < demand.size) return false;
  const uint32_t found = view.Count(demand, is_harmless);
  if (found == demand.size) return true;
  bound.Set(found, eased_);
  return found + spare_nodes() >= demand.size && view.Fits(demand);
}

}  // namespace batchloop
