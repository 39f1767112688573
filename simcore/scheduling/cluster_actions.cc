// What a policy can ask of a ClusterView, and do with it.
#include <algorithm>

#include "simcore/base/limits.h"
#include "simcore/model/instants.h"
#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

uint32_t ClusterView::FreeNodes(uint32_t gpus) const {
  if (gpus <= nodes_by_gpus_.begin()->first) return free_.size();
  return free_.Intersection(NodesWith(gpus)).size();
}

uint32_t ClusterView::NodesOf(JobIndex index, uint32_t gpus) const {
  return NodeSet(job(index).nodes).Intersection(NodesWith(gpus)).Without(out_of_service_).size();
}

// A job that may never end cannot wait for a gap, so it takes its chance.
NodeSet ClusterView::SafeUntil(double until, NodeSet nodes) const {
  for (const Outage& window : maintenance_) {
    if (until == kNever || !ComesBefore(window.start, until)) break;
    nodes.Remove(window.nodes);
  }
  return nodes;
}

NodeSet ClusterView::Candidates(uint32_t gpus, double until) const {
  return SafeUntil(
      until, gpus <= nodes_by_gpus_.begin()->first ? free_ : free_.Intersection(NodesWith(gpus)));
}

bool ClusterView::HasNodesFor(JobIndex index) const {
  const JobRequest& request = *job(index).request;
  return SafeUntil(now_ + job(index).seconds,
                   NodesWith(request.gpus_per_node.min).Without(out_of_service_))
             .size() >= request.nodes.min;
}

uint32_t ClusterView::FreeFor(JobIndex index) const {
  const uint32_t gpus = job(index).request->gpus_per_node.min;
  return maintenance_.empty() ? FreeNodes(gpus)
                              : Candidates(gpus, now_ + job(index).seconds).size();
}

const NodeSet& ClusterView::Leaving() const {
  if (leaving_) return *leaving_;
  std::vector<NodeRange> ranges;
  for (const auto& [index, held] : held_)
    ranges.insert(ranges.end(), held.leaving.ranges().begin(), held.leaving.ranges().end());
  return leaving_.emplace(ranges);
}

// The usual case, which needs no copy of the free nodes.
bool ClusterView::MayGrowAnywhere(JobIndex index) const {
  return job(index).gpus_per_node == 0 && maintenance_.empty() && Leaving().empty();
}

// Two jobs that each wait for nodes that the other is to leave would wait for ever. So a job grows
// only into its own nodes and, once it has all those back, into nodes that nobody holds.
NodeSet ClusterView::CandidatesToGrow(JobIndex index) const {
  NodeSet candidates = Candidates(job(index).gpus_per_node, job(index).limit);
  const auto held = held_.find(index);
  if (held != held_.end() && !held->second.leaving.empty())
    return candidates.Intersection(held->second.leaving);
  candidates.Remove(Leaving());
  return candidates;
}

uint32_t ClusterView::RoomToGrow(JobIndex index) const {
  return MayGrowAnywhere(index) ? free_.size() : CandidatesToGrow(index).size();
}

NodeList ClusterView::Take(const NodeSet& candidates, uint32_t count) {
  NodeList nodes;
  if (Leaving().empty() && power_.asleep().empty()) {
    nodes = choice_.Choose(candidates, count);
  } else {
    const NodeSet at_once = candidates.Without(Leaving()).Without(power_.asleep());
    nodes = choice_.Choose(at_once, count);
    nodes.Append(choice_.Choose(candidates.Without(at_once), count - nodes.size()));
  }
  const NodeSet taken(nodes);
  free_.Remove(taken);
  power_.Wake(taken, *decisions_);
  return nodes;
}

NodeSet ClusterView::OpenTo(JobIndex index) const {
  return job(index).nodes.empty()
             ? Candidates(job(index).request->gpus_per_node.min, now_ + job(index).seconds)
             : CandidatesToGrow(index);
}

void ClusterView::Start(JobIndex index, uint32_t num_nodes) {
  const bool any_node = job(index).request->gpus_per_node.min == 0 && maintenance_.empty();
  Launch(index, {any_node ? Take(free_, num_nodes) : Take(OpenTo(index), num_nodes)});
}

void ClusterView::StartOn(JobIndex index, Assignment assignment) {
  free_.Remove(NodeSet(assignment.nodes));
  Launch(index, std::move(assignment));
}

void ClusterView::MoveTo(JobIndex index, Assignment assignment, bool answers) {
  Job& job = jobs_[Raw(index)];
  Release(NodeSet(job.nodes).Without(NodeSet(assignment.nodes)));
  free_.Remove(NodeSet(assignment.nodes));
  running_[{job.limit, index}] = assignment.nodes.size();
  actions_.push_back({decisions_->size(), index, std::exchange(job.nodes, assignment.nodes)});
  NoteHeld(index);
  if (answers) {
    decisions_->emplace_back(
        AnswerRequest{index, std::move(assignment.nodes), {}, std::move(assignment.links)});
  } else {
    decisions_->emplace_back(
        ResizeJob{index, std::move(assignment.nodes), {}, std::move(assignment.links)});
  }
}

void ClusterView::Launch(JobIndex index, Assignment assignment) {
  Job& job = jobs_[Raw(index)];
  const CountRange gpus = job.request->gpus_per_node;
  job.limit = now_ + job.seconds;
  job.nodes = std::move(assignment.nodes);
  job.gpus_per_node = gpus.min;
  if (gpus.max > gpus.min) {
    const NodeSet taken(job.nodes);
    for (const auto& [count, nodes] : nodes_by_gpus_) {
      if (nodes.Contains(taken)) job.gpus_per_node = std::min(count, gpus.max);
    }
  }
  running_[{job.limit, index}] = job.nodes.size();
  queue_.Remove(index);
  actions_.push_back({decisions_->size(), index});
  decisions_->emplace_back(
      StartJob{index, job.nodes, job.gpus_per_node, {}, std::move(assignment.links)});
}

void ClusterView::SetSize(JobIndex index, uint32_t num_nodes) {
  Job& job = jobs_[Raw(index)];
  NodeList before;
  if (num_nodes >= job.nodes.size()) {
    before = job.nodes;
    const uint32_t more = num_nodes - before.size();
    job.nodes.Append(MayGrowAnywhere(index) ? Take(free_, more)
                                            : Take(CandidatesToGrow(index), more));
  } else {
    before = std::exchange(job.nodes, job.nodes.Prefix(num_nodes));
    Release(MovesBetween(before, job.nodes).lost);
  }
  NoteHeld(index);
  running_[{job.limit, index}] = num_nodes;
  actions_.push_back({decisions_->size(), index, std::move(before)});
}

void ClusterView::Resize(JobIndex index, uint32_t num_nodes) {
  SetSize(index, num_nodes);
  decisions_->emplace_back(ResizeJob{index, job(index).nodes});
}

void ClusterView::ResizeAhead(JobIndex index, uint32_t num_nodes) {
  if (!held_.contains(index)) held_[index].nodes = job(index).nodes;
  Resize(index, num_nodes);
}

void ClusterView::Grant(const ResizeRequested& request) {
  SetSize(request.job, request.num_nodes);
  decisions_->emplace_back(AnswerRequest{request.job, job(request.job).nodes});
}

NodeSet ClusterView::Withhold(const NodeSet& nodes) {
  NodeSet withheld = free_.Intersection(nodes);
  free_.Remove(withheld);
  return withheld;
}

void ClusterView::CallAt(double time) {
  decisions_->emplace_back(WakeAt{std::min(limits::kSeconds, time)});
}

}  // namespace batchloop
