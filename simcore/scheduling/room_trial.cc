#include "simcore/scheduling/room_trial.h"

namespace batchloop {

RoomTrial::RoomTrial(JobIndex job, const ClusterMirror& view) : view_(view) {
  const auto suspended = view.suspended().find(job);
  const bool resumes = suspended != view.suspended().end();
  nodes_ = resumes ? NodeSet(suspended->second.nodes) : view.InServiceFor(job);
  if (!view.is_mixed()) {
    fitting_ = view.Unpromised().Intersection(nodes_).size();
    return;
  }
  const JobRequest& request = *view.job(job).request;
  nodes_.Remove(view.reservations().NodesReservedFrom(
      request, view.now() + view.launch_delay() + request.walltime));
  claim_ = view.ClaimOf(job);
  if (resumes) {
    claim_ = {LargestOf(suspended->second.shares), suspended->second.shares.empty()};
    claim_.share.memory = 0;  // It has that already.
  }
  view.rooms().ForEachFitting(nodes_, claim_, [this](uint32_t /*node*/) { return ++fitting_ > 0; });
}

void RoomTrial::Change(JobIndex holder, const NodeSet& nodes, const NodeShare& kept, bool frees) {
  const NodeSet useful = nodes.Intersection(nodes_);
  if (!view_.is_mixed()) {
    fitting_ = frees ? fitting_ + useful.size() : fitting_ - useful.size();
    return;
  }
  const NodeRooms& rooms = view_.rooms();
  ForEachNode(useful, [&](uint32_t node) {
    NodeShare& freed = freed_[node];
    const auto fits = [&] { return (rooms.room(node) + freed).Covers(rooms.Need(claim_, node)); };
    fitting_ -= fits() ? 1 : 0;
    const NodeShare part = rooms.HeldBy(holder, node) - kept;
    freed = frees ? freed + part : freed - part;
    fitting_ += fits() ? 1 : 0;
  });
}

}  // namespace batchloop
