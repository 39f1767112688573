#include "simcore/machine/machine.h"

#include <map>
#include <tuple>
#include <utility>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

// A torus has a route for every pair of hosts.
constexpr size_t kMaxCachedRoutes = size_t{1} << 19;
constexpr uint64_t kSelfRoute = uint64_t{1} << 63;

}  // namespace

Machine::Machine(MachineParts parts) : parts_(std::move(parts)) {
  info_.num_nodes = parts_.num_nodes;
  info_.file_system_capacity = parts_.file_system_capacity;
  std::map<std::tuple<double, uint32_t, uint32_t, bool>, size_t> group_of_hardware;
  ForEachRun({0, parts_.num_nodes}, [&](NodeRange range, const HostRun& run) {
    const HostKind& kind = KindOf(run);
    const bool disk = kind.burst_buffer.has_value();
    const auto [entry, added] = group_of_hardware.try_emplace(
        {kind.flops_per_second, kind.cores, kind.gpus, disk}, info_.groups.size());
    if (added) info_.groups.push_back({{}, kind.flops_per_second, kind.cores, kind.gpus, disk});
    info_.groups[entry->second].nodes.Add(NodeSet(range));
  });
}

std::string Machine::NameOf(ResourceId resource) const {
  if (parts_.node_names.empty()) return fmt::format("node{}", Raw(resource));
  return parts_.node_names[Raw(resource)];
}

const HostRun* Machine::FindRun(uint32_t host) const {
  if (parts_.runs.size() == parts_.runs.back().end) return &parts_.runs[host];
  return &*std::partition_point(parts_.runs.begin(), parts_.runs.end(),
                                [host](const HostRun& run) { return run.end <= host; });
}

absl::StatusOr<const Route*> Machine::RouteBetween(HostId from, HostId to) const {
  const uint64_t key = from == to
                           ? kSelfRoute | Raw(from)
                           : uint64_t{RunOf(from).sender_group} << 32 | RunOf(to).receiver_group;
  if (const auto known = routes_.find(key); known != routes_.end()) return &known->second;
  ASSIGN_OR_RETURN(Route route, parts_.network->Trace(from, to));
  if (routes_.size() >= kMaxCachedRoutes) routes_.clear();
  return &routes_.emplace(key, std::move(route)).first->second;
}

}  // namespace batchloop
