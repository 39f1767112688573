#include "simcore/scheduling/cluster_mirror.h"

#include "simcore/base/huge_pages.h"
#include "simcore/base/overloaded.h"

namespace batchloop {

ClusterMirror::ClusterMirror(const SimulationInfo& info, const NodeSet& allowed_nodes)
    : pool_(info, allowed_nodes), shares_nodes_(info.allow_oversubscription) {
  ReserveTable(jobs_, info.num_jobs);
}

uint32_t ClusterMirror::NodesOf(JobIndex index, uint32_t gpus) const {
  return NodeSet(job(index).nodes).Intersection(NodesWith(gpus)).Without(out_of_service()).size();
}

NodeSet ClusterMirror::OpenTo(JobIndex index) const {
  const Job& its = job(index);
  if (its.nodes.empty()) return pool_.Eligible(its.request->gpus_per_node.min, EndIfStarted(index));
  // Two jobs that each wait for nodes that the other is to leave would wait for ever. So a job
  // grows only into its own nodes and, once it has all those back, into nodes that nobody holds.
  NodeSet eligible = pool_.Eligible(its.gpus_per_node, its.limit);
  if (const NodeSet* own = resizes_.LeavingOf(index)) return eligible.Intersection(*own);
  eligible.Remove(leaving());
  return eligible;
}

uint32_t ClusterMirror::FreeFor(JobIndex index) const {
  const uint32_t gpus = job(index).request->gpus_per_node.min;
  return maintenance().empty() ? FreeNodes(gpus) : pool_.Eligible(gpus, EndIfStarted(index)).size();
}

uint32_t ClusterMirror::RoomToGrow(JobIndex index) const {
  return MayGrowAnywhere(index) ? free().size() : OpenTo(index).size();
}

bool ClusterMirror::HasNodesFor(JobIndex index) const {
  const JobRequest& request = *job(index).request;
  NodeSet in_service = NodesWith(request.gpus_per_node.min).Without(out_of_service());
  return pool_.WithoutMaintenanceBefore(EndIfStarted(index), std::move(in_service)).size() >=
         request.nodes.min;
}

void ClusterMirror::BeginReply(const StepReply& reply) {
  now_ = reply.time;
  delay_ = 0;
  if (!maintenance().empty()) pool_.DropMaintenanceEndedBy(now_);
  if (!reply.gone_nodes.empty()) pool_.OnNodesGone(reply.gone_nodes);
}

void ClusterMirror::Follow(const Event& event) {
  std::visit(Overloaded{[this](const JobSubmitted& submitted) { OnSubmitted(submitted); },
                        [this](const NodesChanged& change) { pool_.OnNodesChanged(change); },
                        [this](const JobEnded& ended) { MarkEnded(ended.job); },
                        [this](const JobQueued& queued) { OnQueued(queued); },
                        [&](const JobStarted& started) { OnStarted(started.job, event.time); },
                        [this](const JobResized& resized) { OnResized(resized); },
                        [](const auto& /*other*/) {}},
             event.what);
}

void ClusterMirror::MarkStarted(JobIndex index, NodeList nodes, uint32_t gpus_per_node) {
  Job& job = jobs_[Raw(index)];
  job.nodes = std::move(nodes);
  job.gpus_per_node = gpus_per_node;
  job.start = StartStatus::kUnsent;
  job.limit = EndIfStarted(index);
  running_[{job.limit, index}] = job.nodes.size();
  queue_.Remove(index);
}

NodeList ClusterMirror::MarkResized(JobIndex index, NodeList nodes) {
  Job& job = jobs_[Raw(index)];
  std::swap(job.nodes, nodes);
  running_[{job.limit, index}] = job.nodes.size();
  resizes_.OnPromised(index, job.nodes);
  return nodes;
}

void ClusterMirror::MarkQueued(JobIndex index) {
  Vacate(index);
  Enqueue(index);
}

void ClusterMirror::MarkEnded(JobIndex index) {
  Vacate(index);
  const Job ended;  // GCC 12 wrongly warns of uninitialised memory if this is a temporary.
  jobs_[Raw(index)] = ended;
}

void ClusterMirror::TakeNamed(JobIndex index, const NodeSet& nodes) {
  if (shares_nodes_ && !free().Contains(nodes.Without(NodeSet(job(index).nodes))))
    has_shared_nodes_ = true;
  pool_.Take(nodes);
}

void ClusterMirror::Release(JobIndex index, NodeSet nodes) {
  if (has_shared_nodes_) {
    for (const auto& [key, size] : running_) {
      if (key.second != index) nodes.Remove(NodeSet(job(key.second).nodes));
    }
  }
  pool_.Release(nodes);
}

void ClusterMirror::OnSubmitted(const JobSubmitted& submitted) {
  jobs_.resize(Raw(submitted.job) + 1);
  jobs_.back().request = submitted.request;
  jobs_.back().seconds = submitted.request->ExpectedSeconds();
  if (!submitted.held) Enqueue(submitted.job);
}

void ClusterMirror::OnQueued(const JobQueued& queued) {
  Job& job = jobs_[Raw(queued.job)];
  if (!job.request) return;  // The policy has rejected or killed it.
  job.seconds = job.request->ExpectedSeconds();
  if (job.seconds != kNever) job.seconds *= 1 - queued.progress;
  MarkQueued(queued.job);
}

void ClusterMirror::OnStarted(JobIndex index, double time) {
  Job& job = jobs_[Raw(index)];
  if (job.nodes.empty()) return;
  resizes_.Forget(index);
  job.start = StartStatus::kKnownToRun;
  running_.erase({std::exchange(job.limit, time + job.seconds), index});
  running_[{job.limit, index}] = job.nodes.size();
}

void ClusterMirror::OnResized(const JobResized& resized) {
  const NodeList& promised = job(resized.job).nodes;
  if (resized.nodes == promised) {
    resizes_.Forget(resized.job);
  } else if (!promised.empty()) {
    resizes_.OnOutdatedResize(resized.job, resized.nodes, promised);
  }
}

void ClusterMirror::Enqueue(JobIndex index) {
  queue_.Add(index, {job(index).request->nodes.min, job(index).seconds});
}

void ClusterMirror::Vacate(JobIndex index) {
  Job& job = jobs_[Raw(index)];
  if (job.nodes.empty()) return queue_.Remove(index);
  Release(index, NodeSet(std::exchange(job.nodes, {})));
  running_.erase({job.limit, index});
  resizes_.Forget(index);
}

}  // namespace batchloop
