#include "simcore/policy/growth_room.h"

#include <algorithm>

#include "simcore/scheduling/backfill.h"

namespace batchloop {

const NodeSet& GrowthRoom::NodesThatSuit(JobIndex job, const ClusterView& view) {
  const ClusterView::Job& its = view.job(job);
  return view.is_mixed() ? its.demand->nodes : view.NodesWith(its.request->gpus_per_node.min);
}

// A head without a promised start may need any node that suits it, at any time.
GrowthRoom::GrowthRoom(ClusterView& view) : view_(view), head_(view.queue().Head()) {
  if (!head_) return;
  suitable_ = NodesThatSuit(*head_, view);
  if (view.is_mixed()) {
    RenewMixedPromise(*head_);
    return;
  }
  const Reservation reservation(*head_, view);
  shadow_time_ = reservation.shadow_time();
  if (shadow_time_ != kNever) spare_nodes_ = reservation.spare_nodes();
}

void GrowthRoom::RenewMixedPromise(JobIndex head) {
  NodePromise& promise = view_.promise();
  promise.Renew(head, view_);
  shadow_time_ = promise.shadow_time();
  spare_nodes_ = shadow_time_ != kNever ? promise.spare_nodes() : 0;
}

// A job that has outlasted its planned time may run on for any time.
bool GrowthRoom::EndsInTime(JobIndex job, double delay) const {
  const double end = view_.job(job).limit + delay;
  return !head_ || (shadow_time_ != kNever && ComesBefore(view_.now(), end) &&
                    !ComesBefore(shadow_time_, end));
}

bool GrowthRoom::IsInTheWay(JobIndex job) const {
  return suitable_.Overlaps(NodeSet(view_.job(job).nodes));
}

NodeSet GrowthRoom::HarmfulAmong(const NodeSet& open, JobIndex job) const {
  NodeSet suitable = open.Intersection(suitable_);
  if (!view_.is_mixed() || shadow_time_ == kNever) return suitable;
  const Claim claim = view_.ClaimOf(job);
  // The promise will count on all that a job holds whose planned end is no later.
  const bool seems_short = !ComesBefore(shadow_time_, view_.job(job).limit);
  NodeList harmful;
  ForEachNode(suitable, [&](uint32_t node) {
    if (seems_short || view_.promise().IsHarmedBy(claim, node, view_.rooms()))
      harmful.Append({node, node + 1});
  });
  return NodeSet(harmful);
}

uint32_t GrowthRoom::NodesFor(JobIndex job, double delay) const {
  if (EndsInTime(job, delay)) return view_.RoomToGrow(job);
  // If the head counts on the job's own nodes, even the time that the resize takes would delay it.
  const bool seems_short = !ComesBefore(shadow_time_, view_.job(job).limit);
  if (!view_.is_mixed() && suitable_.size() == view_.NodesWith(0).size())
    return seems_short || spare_nodes_ == 0 ? 0 : std::min(spare_nodes_, view_.RoomToGrow(job));
  if (seems_short && IsInTheWay(job)) return 0;
  const NodeSet open = view_.OpenTo(job);
  const uint32_t harmful = HarmfulAmong(open, job).size();
  return std::min(open.size() - harmful + std::min(harmful, seems_short ? 0 : spare_nodes_),
                  view_.MostNewNodes(job));
}

bool GrowthRoom::MayWiden(JobIndex job, double delay) const {
  return EndsInTime(job, delay) || !IsInTheWay(job);
}

void GrowthRoom::Grow(JobIndex job, double delay, uint32_t more, absl::FunctionRef<void()> resize) {
  if (EndsInTime(job, delay)) {
    resize();
  } else {
    const NodeSet open = view_.OpenTo(job);
    NodeSet closed = HarmfulAmong(open, job);
    const uint32_t harmless = open.size() - closed.size();
    const uint32_t spent = more - std::min(more, harmless);
    // Where any open node is as good as any other, the placement has the choice.
    closed = harmless == 0 ? NodeSet() : closed.Without(NodeSet(closed.Lowest(spent)));
    const NodeSet withheld = view_.Withhold(closed);
    resize();
    view_.Offer(withheld);
    spare_nodes_ -= spent;
  }
  if (head_ && view_.is_mixed()) RenewMixedPromise(*head_);
}

}  // namespace batchloop
