#include "simcore/policy/cluster_view.h"

#include <algorithm>

namespace batchloop {

ClusterView::ClusterView(const MachineInfo& machine) : free_(NodeRange{0, machine.num_nodes}) {
  for (const NodeGroup& group : machine.groups) nodes_by_gpus_[group.gpus];
  for (auto& [gpus, nodes] : nodes_by_gpus_) {
    for (const NodeGroup& group : machine.groups) {
      if (group.gpus >= gpus) nodes.Add(group.nodes);
    }
  }
  nodes_by_gpus_[UINT32_MAX];
}

void ClusterView::Update(const StepReply& reply, std::vector<Decision>& decisions) {
  now_ = reply.time;
  decisions_ = &decisions;
  for (const Event& event : reply.events) {
    if (const auto* submitted = std::get_if<JobSubmitted>(&event.what)) OnSubmitted(*submitted);
    if (const auto* ended = std::get_if<JobEnded>(&event.what)) OnEnded(ended->job);
  }
}

void ClusterView::OnSubmitted(const JobSubmitted& submitted) {
  const JobRequest& request = *submitted.request;
  jobs_.resize(Raw(submitted.job) + 1);
  jobs_.back().request = submitted.request;
  if (request.nodes.min > NodesWith(request.gpus_per_node.min).size()) {
    decisions_->emplace_back(RejectJob{submitted.job});
  } else {
    queue_.Add(submitted.job, {request.nodes.min, request.walltime});
  }
}

void ClusterView::OnEnded(JobIndex index) {
  Job& job = jobs_[Raw(index)];
  if (job.nodes.empty()) {
    queue_.Remove(index);
  } else {
    free_.Add(NodeSet(job.nodes));
    running_.erase({job.limit, index});
  }
  job = {};
}

const NodeSet& ClusterView::NodesWith(uint32_t gpus) const {
  return nodes_by_gpus_.lower_bound(gpus)->second;
}

uint32_t ClusterView::FreeNodes(uint32_t gpus) const {
  if (gpus <= nodes_by_gpus_.begin()->first) return free_.size();
  return free_.Intersection(NodesWith(gpus)).size();
}

uint32_t ClusterView::NodesOf(JobIndex index, uint32_t gpus) const {
  return NodeSet(job(index).nodes).Intersection(NodesWith(gpus)).size();
}

NodeList ClusterView::TakeLowest(uint32_t count, uint32_t gpus) {
  NodeList nodes = gpus <= nodes_by_gpus_.begin()->first
                       ? free_.Lowest(count)
                       : free_.Intersection(NodesWith(gpus)).Lowest(count);
  free_.Remove(NodeSet(nodes));
  return nodes;
}

void ClusterView::Start(JobIndex index, uint32_t num_nodes) {
  Job& job = jobs_[Raw(index)];
  const CountRange gpus = job.request->gpus_per_node;
  job.nodes = TakeLowest(num_nodes, gpus.min);
  job.gpus_per_node = gpus.min;
  if (gpus.max > gpus.min) {
    const NodeSet taken(job.nodes);
    for (const auto& [count, nodes] : nodes_by_gpus_) {
      if (nodes.Contains(taken)) job.gpus_per_node = std::min(count, gpus.max);
    }
  }
  job.limit = now_ + job.request->walltime;
  running_[{job.limit, index}] = num_nodes;
  queue_.Remove(index);
  decisions_->emplace_back(StartJob{index, job.nodes, job.gpus_per_node});
}

void ClusterView::SetSize(JobIndex index, uint32_t num_nodes) {
  Job& job = jobs_[Raw(index)];
  if (num_nodes >= job.nodes.size()) {
    job.nodes.Append(TakeLowest(num_nodes - job.nodes.size(), job.gpus_per_node));
  } else {
    const NodeSet before(job.nodes);
    job.nodes = job.nodes.Prefix(num_nodes);
    free_.Add(before.Without(NodeSet(job.nodes)));
  }
  running_[{job.limit, index}] = num_nodes;
}

void ClusterView::Resize(JobIndex index, uint32_t num_nodes) {
  SetSize(index, num_nodes);
  decisions_->emplace_back(ResizeJob{index, job(index).nodes});
}

void ClusterView::Grant(const ResizeRequested& request) {
  SetSize(request.job, request.num_nodes);
  decisions_->emplace_back(AnswerRequest{request.job, job(request.job).nodes});
}

}  // namespace batchloop
