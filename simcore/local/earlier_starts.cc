#include "simcore/local/earlier_starts.h"

#include <algorithm>
#include <optional>

#include "simcore/model/request_fit.h"

namespace batchloop {

namespace {

// Splits `total` as evenly as the `rooms` allow, with at least `least` for each. A file tells only
// the total of a job that may well have 30 CPUs on one node and 2 on another.
std::optional<std::vector<uint32_t>> SplitAmong(uint64_t total, uint32_t least,
                                                const std::vector<uint32_t>& rooms) {
  if (total < uint64_t{least} * rooms.size() || std::ranges::min(rooms) < least)
    return std::nullopt;
  std::vector<uint32_t> parts(rooms.size(), least);
  total -= uint64_t{least} * rooms.size();
  while (total > 0) {
    uint64_t open = 0;
    for (size_t i = 0; i < rooms.size(); ++i) open += parts[i] < rooms[i] ? 1 : 0;
    if (open == 0) return std::nullopt;
    const uint64_t each = std::max<uint64_t>(1, total / open);
    for (size_t i = 0; i < rooms.size(); ++i) {
      const uint64_t more = std::min({each, total, uint64_t{rooms[i] - parts[i]}});
      parts[i] += more;
      total -= more;
    }
  }
  return parts;
}

// Each step gives up one more thing. Returns false if there is none left.
bool GiveUpSomething(int step, JobRequest& request) {
  ResourceRequest asked = *request.resources;
  if (step == 0 && asked.memory_per_node > 0 && asked.num_cores > 0) {
    // Its memory may follow its CPUs, and be as uneven.
    asked.memory_per_core = asked.memory_per_node * request.nodes.min / asked.num_cores;
    asked.memory_per_node = 0;
  } else if (step == 1) {
    asked.features.clear();
    asked.gpu_type.clear();
    asked.exclusive = false;
  } else if (step == 2) {
    asked.memory_per_node = asked.memory_per_core = 0;
  } else if (step == 3) {
    asked.num_gpus = 0;
    request.gpus_per_node = {};
  } else if (step == 4) {
    request.partition.clear();
  }
  request.resources = std::move(asked);
  return step <= 4;
}

}  // namespace

EarlierStarts::EarlierStarts(const Machine& machine, Allocate allocate)
    : machine_(machine), allocate_(allocate), all_(NodeRange{0, machine.num_nodes()}), idle_(all_) {
  if (allocate != Allocate::kShares) return;
  room_.resize(machine.num_nodes());
  for (const NodeGroup& group : machine.info().groups)
    ForEachNode(group.nodes, [&](uint32_t node) { room_[node] = group.capacity(); });
}

EarlierStarts::Fit EarlierStarts::PutOn(const NodeList& hosts, std::span<const uint32_t> cpus,
                                        Job& job) {
  if (hosts.empty() || NodeSet(hosts).size() != hosts.size()) return Fit::kNone;
  Job tried = job;
  if (allocate_ != Allocate::kCores)
    tried.request.nodes.min = tried.request.nodes.max = hosts.size();
  int steps = 0;
  while (!TryOn(hosts, cpus, tried)) {
    if (!GiveUpSomething(steps++, tried.request)) return Fit::kNone;
  }
  job = std::move(tried);
  return steps <= 1 ? Fit::kAsAsked : Fit::kWithLess;
}

bool EarlierStarts::TryOn(const NodeList& hosts, std::span<const uint32_t> cpus, Job& job) {
  const Eligibility eligibility = FindEligibility(machine_.info(), allocate_, job, all_);
  const NodeSet nodes = machine_.NodesOfHosts(NodeSet(hosts));
  if (!eligibility.nodes.Contains(nodes)) return false;
  if (allocate_ == Allocate::kCores) return TakeCoresOf(hosts, cpus, job);
  if (!eligibility.whole_nodes) return TakeSharesOf(hosts, cpus, job);
  if (!idle_.Contains(nodes)) return false;
  Take(hosts, {}, job);
  return true;
}

bool EarlierStarts::TakeCoresOf(const NodeList& hosts, std::span<const uint32_t> cpus, Job& job) {
  std::vector<NodeSet> free;
  std::vector<uint32_t> rooms;
  ForEachNode(hosts, [&](uint32_t host) {
    free.push_back(machine_.NodesOfHosts(NodeSet(NodeRange{host, host + 1})).Intersection(idle_));
    rooms.push_back(std::min(free.back().size(), cpus.empty() ? UINT32_MAX : cpus[rooms.size()]));
  });
  const std::optional<std::vector<uint32_t>> parts = SplitAmong(job.request.nodes.min, 1, rooms);
  if (!parts) return false;
  NodeList cores;
  for (size_t i = 0; i < free.size(); ++i) cores.Append(free[i].Lowest((*parts)[i]));
  Take(std::move(cores), {}, job);
  return true;
}

bool EarlierStarts::TakeSharesOf(const NodeList& nodes, std::span<const uint32_t> cpus, Job& job) {
  const ResourceRequest& asked = *job.request.resources;
  uint64_t all_cores = 0;
  uint64_t all_gpus = 0;
  for (const auto& [count, share] : SharesOfJob(job, nodes.size(), 1)) {
    all_cores += uint64_t{count} * share.cores;
    all_gpus += uint64_t{count} * share.gpus;
  }
  std::vector<NodeShare> rooms;
  std::vector<uint32_t> core_rooms;
  std::vector<uint32_t> gpu_rooms;
  ForEachNode(nodes, [&](uint32_t node) {
    const NodeShare& room = rooms.emplace_back(room_[node]);
    uint64_t cores = std::min(room.cores, cpus.empty() ? UINT32_MAX : cpus[core_rooms.size()]);
    if (asked.memory_per_core > 0) cores = std::min(cores, room.memory / asked.memory_per_core);
    core_rooms.push_back(cores);
    gpu_rooms.push_back(room.gpus);
  });
  const auto cores = SplitAmong(all_cores, std::max(1U, asked.cores_per_node.min), core_rooms);
  const auto gpus =
      SplitAmong(all_gpus, asked.num_gpus > 0 ? 0 : job.request.gpus_per_node.min, gpu_rooms);
  if (!cores || !gpus) return false;
  NodeShares shares;
  for (size_t i = 0; i < rooms.size(); ++i) {
    const NodeShare share{(*cores)[i], (*gpus)[i], MemoryFor(asked, (*cores)[i])};
    if (!rooms[i].Covers(share)) return false;
    if (shares.empty() || shares.back().share != share) shares.push_back({0, share});
    ++shares.back().nodes;
  }
  Take(nodes, std::move(shares), job);
  return true;
}

bool EarlierStarts::PutAnywhere(const NodeSet& closed, Job& job) {
  const Eligibility eligibility = FindEligibility(machine_.info(), allocate_, job, all_);
  const NodeSet open = eligibility.nodes.Without(closed);
  const uint32_t size = job.request.nodes.min;
  NodeList nodes;
  if (eligibility.whole_nodes) {
    nodes = open.Intersection(idle_).Lowest(size);
  } else {
    const NodeShare widest = LargestOf(eligibility.shares);
    for (const NodeRange range : open.ranges()) {
      for (uint32_t node = range.begin; node < range.end && nodes.size() < size; ++node) {
        if (room_[node].Covers(widest)) nodes.Append({node, node + 1});
      }
    }
  }
  if (nodes.size() < size) return false;
  Take(std::move(nodes), eligibility.whole_nodes ? NodeShares() : eligibility.shares, job);
  return true;
}

void EarlierStarts::Take(NodeList nodes, NodeShares shares, Job& job) {
  idle_.Remove(NodeSet(nodes));
  if (!shares.empty()) {
    ForEachShare(nodes, shares, [this](NodeRange range, const NodeShare& share) {
      for (uint32_t node = range.begin; node < range.end; ++node) room_[node] -= share;
    });
  } else if (!room_.empty()) {
    ForEachNode(nodes, [this](uint32_t node) { room_[node] = {}; });
  }
  const uint32_t gpus = shares.empty() ? job.request.gpus_per_node.min : LargestOf(shares).gpus;
  job.earlier_start =
      EarlierStart{job.earlier_start->time, std::move(nodes), std::move(shares), gpus};
}

}  // namespace batchloop
