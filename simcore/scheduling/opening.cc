#include "simcore/scheduling/opening.h"

#include "simcore/model/instants.h"
#include "simcore/scheduling/capacity_plan.h"

namespace batchloop {

namespace {

// The nodes on which a job may not start at some time, and when the first of them opens again.
struct Closure {
  NodeSet nodes;
  double until = kNever;

  void Add(const NodeSet& more, double end) {
    nodes.Add(more);
    until = std::min(until, end);
  }
};

Closure ClosureAt(double start, const ClusterMirror::Job& job, const ClusterMirror& view) {
  Closure closed;
  // A job without a planned end cannot wait for a gap that is long enough, so it takes its chance.
  const double end = CapacityPlan::EndOf(start, job.seconds != kNever ? job.seconds : 0);
  for (const Outage& window : view.maintenance()) {
    if (!ComesBefore(window.start, end)) break;
    if (ComesBefore(start, window.end)) closed.Add(window.nodes, window.end);
  }
  for (const ReservationBook::Entry& entry : view.reservations().entries()) {
    if (ComesBefore(start, entry.reservation.end) &&
        entry.Binds(*job.request, start + view.launch_delay() + job.request->walltime)) {
      closed.Add(entry.nodes, entry.reservation.end);
    }
  }
  return closed;
}

}  // namespace

NodeSet NodesBeyondPlanning(const ClusterMirror& view) {
  NodeSet nodes = view.unusable();
  for (const Outage& window : view.maintenance()) {
    if (ComesBefore(view.now(), window.start)) break;
    nodes.Remove(window.nodes);
  }
  return nodes;
}

Opening FirstOpening(JobIndex job, const ClusterMirror& view,
                     absl::FunctionRef<double(const NodeSet&, double)> earliest) {
  const ClusterMirror::Job& its = view.job(job);
  const NodeSet suitable = its.demand->nodes.Without(NodesBeyondPlanning(view));
  for (double from = view.now();;) {
    const Closure closed = ClosureAt(from, its, view);
    NodeSet open = suitable.Without(closed.nodes);
    const double time = earliest(open, from);
    // Up to `until` more nodes can only close, so no time before the next try is missed.
    from = std::min(time, closed.until);
    if (from == kNever || (time < closed.until && ClosureAt(time, its, view).nodes == closed.nodes))
      return {time, std::move(open)};
  }
}

}  // namespace batchloop
