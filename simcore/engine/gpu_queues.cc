#include "simcore/engine/gpu_queues.h"

#include <algorithm>

namespace batchloop {

double GpuQueues::Queue::Join(JobIndex job, double now, double seconds) {
  const double end = std::max(now, free_at()) + seconds;
  if (!turns.empty() && turns.back().first == job) turns.pop_back();
  std::erase_if(turns, [now](const auto& turn) { return turn.second <= now; });
  turns.emplace_back(job, end);
  return end;
}

void GpuQueues::Queue::Leave(JobIndex job) {
  std::erase_if(turns, [job](const auto& turn) { return turn.first == job; });
}

double GpuQueues::Compute(JobIndex job, const Cohort& rank, uint32_t gpus, double now,
                          double seconds) {
  std::vector<Queue>& queues = nodes_[rank.host].gpus;
  queues.resize(rank.kind->gpus);
  // Idle GPUs first, then busy ones, each in the order of their numbers.
  std::vector<Queue*> candidates;
  candidates.reserve(queues.size());
  for (Queue& queue : queues) candidates.push_back(&queue);
  std::stable_partition(candidates.begin(), candidates.end(),
                        [now](const Queue* queue) { return queue->free_at() <= now; });
  double end = now;
  for (uint32_t i = 0; i < gpus; ++i) end = std::max(end, candidates[i]->Join(job, now, seconds));
  return end;
}

double GpuQueues::Transfer(JobIndex job, const Cohort& rank, double now, double seconds) {
  return nodes_[rank.host].links.Join(job, now, seconds);
}

void GpuQueues::Leave(JobIndex job, const Cohort& rank) {
  Node& node = nodes_[rank.host];
  for (Queue& queue : node.gpus) queue.Leave(job);
  node.links.Leave(job);
}

void GpuQueues::AddBusyGpus(double time, std::vector<double>& busy_gpus) const {
  for (const auto& [host, node] : nodes_) {
    for (const Queue& queue : node.gpus) busy_gpus[Raw(host)] += queue.free_at() > time ? 1 : 0;
  }
}

}  // namespace batchloop
