#include "clients/bridges/slurm/allocator.h"

#include <fmt/format.h>

#include <numeric>

#include "clients/bridges/common/hosts.h"
#include "simcore/formats/text/node_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/request_fit.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

// What Slurm has given a job of a host that `has` so much, where the job needs the `least`.
NodeShare GrantedOf(const Json& host, const NodeShare& has, const NodeShare& least) {
  NodeShare share = least;
  // The bridge asks for one megabyte where a job needs none.
  if (const uint64_t megabytes = host.at(3); megabytes > 1)
    share.memory = std::max(share.memory, std::min(has.memory, megabytes * kMegabyte));
  share.cores = std::max(share.cores, std::min(has.cores, host.at(1).get<uint32_t>()));
  return share;
}

}  // namespace

uint32_t Allocator::IdOf(const Json& host) const {
  return conf_.host_ids.at(host.at(0).get<std::string>());
}

NodeSet Allocator::NodesOfHostsIn(const Json& report) const {
  std::vector<NodeRange> ranges;
  for (const Json& host : report.at("hosts")) ranges.push_back(hosts_[IdOf(host)]);
  return NodeSet(std::span<const NodeRange>(ranges));
}

// Gives the job a host, or `count` of its cores: those of Slurm's `list` if they are free.
absl::Status Allocator::Take(const ManagedJob& job, uint32_t host, uint32_t count,
                             const std::string& list, NodeList& nodes) {
  if (job.asked.unit == Allocate::kShares) {
    nodes.Append(hosts_[host]);
    return absl::OkStatus();
  }
  const NodeSet available = free_.Intersection(NodeSet(hosts_[host]));
  const NodeSet on_host = ReadNodeSet(list).value_or(NodeSet());
  NodeSet listed;
  for (const NodeRange cores : on_host.ranges())
    listed.Add(
        NodeSet(NodeRange{hosts_[host].begin + cores.begin, hosts_[host].begin + cores.end}));
  const NodeList taken =
      (listed.size() >= count && available.Contains(listed) ? listed : available).Lowest(count);
  if (taken.size() < count)
    return absl::FailedPreconditionError(
        fmt::format("Slurm has given job {} cores of {} that another job holds",
                    Quoted(job.request->id), Quoted(conf_.host_names[host])));
  nodes.Append(taken);
  free_.Remove(NodeSet(taken));
  return absl::OkStatus();
}

NodeShares Allocator::SharesOf(const ManagedJob& job, const Json& report,
                               std::span<const uint32_t> granted) const {
  NodeShares asked = SharesWithin(job.asked, granted);
  // An application has the same share of each node.
  if (job.has_application) return asked;
  // With more cores than it has asked for, Slurm alone knows how its memory is split.
  const bool has_more =
      job.asked.cores > 0 && conf_.states_memory &&
      std::accumulate(granted.begin(), granted.end(), uint64_t{0}) > job.asked.cores;
  NodeShares shares;
  uint32_t place = 0;
  for (auto [count, least] : asked) {
    if (has_more) least.memory = MemoryFor(*job.request->resources, 1);
    for (const uint32_t end = place + count; place < end; ++place) {
      const Json& host = report.at("hosts").at(place);
      const NodeShare share =
          GrantedOf(host, HardwareOf(machine_.KindOf(HostId{IdOf(host)})), least);
      if (shares.empty() || shares.back().share != share) shares.push_back({0, share});
      ++shares.back().nodes;
    }
  }
  return shares;
}

absl::StatusOr<StartJob> Allocator::Start(const ManagedJob& job, const Json& report) {
  const HostRequest& asked = job.asked;
  const Json& hosts = report.at("hosts");
  StartJob start{.job = job.index};
  std::vector<uint32_t> granted;
  for (const Json& host : hosts) {
    uint32_t count = 1;
    if (asked.unit == Allocate::kCores) {
      // Slurm may give it more cores than it uses. One is kept for each later host.
      const size_t left = asked.cores - start.nodes.size();
      const size_t later = hosts.size() - granted.size() - 1;
      count = std::min<size_t>({host.at(1).get<size_t>(), left, left > later ? left - later : 1});
    } else if (!asked.spreads && granted.size() == asked.hosts.max) {
      break;
    }
    granted.push_back(host.at(1));
    RETURN_IF_ERROR(Take(job, IdOf(host), count, host.at(2), start.nodes));
  }
  if (asked.unit == Allocate::kShares) start.shares = SharesOf(job, report, granted);
  return start;
}

// Where Slurm counts cores without telling them apart, another job may have the ids that it had.
absl::StatusOr<ResumeJob> Allocator::Resume(const ManagedJob& job, NodeList& nodes) {
  const NodeSet before(nodes);
  if (free_.Contains(before)) {
    if (job.asked.unit != Allocate::kShares) free_.Remove(before);
    return ResumeJob{job.index};
  }
  nodes = {};
  for (const uint32_t host : HostsTouching(hosts_, before))
    RETURN_IF_ERROR(Take(job, host, before.Intersection(NodeSet(hosts_[host])).size(), "", nodes));
  return ResumeJob{job.index, nodes};
}

}  // namespace batchloop
