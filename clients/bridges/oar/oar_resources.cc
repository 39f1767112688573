#include "clients/bridges/oar/oar_resources.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "clients/bridges/common/hosts.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

// So many of a level below the hosts. A count of 0 stands for whole hosts.
struct OarAmount {
  bool is_gpus = false;
  uint32_t count = 0;

  auto operator<=>(const OarAmount&) const = default;
};

Json Choice(const std::string& condition, uint32_t hosts, OarAmount each) {
  Json choice = {{"levels", Json::array()}};
  if (hosts > 0) choice["levels"].push_back({{"resource", "network_address"}, {"value", hosts}});
  if (each.count > 0) {
    choice["levels"].push_back(
        {{"resource", each.is_gpus ? "gpu" : "resource_id"}, {"value", each.count}});
  }
  if (!condition.empty()) choice["condition"] = condition;
  return choice;
}

OarAmount LeastAmount(const OarHost& host, const NodeShare& share) {
  const uint32_t gpus = host.GpusThatCarry(share);
  return gpus > 0 ? OarAmount{true, gpus} : OarAmount{false, host.CoresThatCarry(share)};
}

bool Carries(const OarHost& host, OarAmount amount, const NodeShare& share) {
  const OarAmount least = LeastAmount(host, share);
  return amount.count == 0 || (amount.is_gpus == least.is_gpus && amount.count >= least.count &&
                               amount.count <= (amount.is_gpus ? host.has.gpus : host.has.cores));
}

// Such as ",ib,big,", so that a rule can look for ",ib,".
std::string ListOf(const std::vector<std::string>& words) {
  return words.empty() ? "" : fmt::format(",{},", fmt::join(words, ","));
}

}  // namespace

OarResources::OarResources(const Machine& machine, Allocate allocate)
    : machine_(machine), allocate_(allocate), hosts_(HostsOf(machine)) {
  for (uint32_t host = 0; host < hosts_.size(); ++host) {
    size_ += allocate == Allocate::kShares ? HostAt(host).has.cores : hosts_[host].size();
    ends_.push_back(size_);
  }
}

OarHost OarResources::HostAt(uint32_t host) const {
  return {HardwareOf(machine_.KindOf(HostId{hosts_[host].begin}))};
}

std::string OarResources::NameOfHost(uint32_t host) const {
  std::string name = machine_.NameOf(ResourceId{hosts_[host].begin});
  if (machine_.num_hosts() == machine_.num_nodes()) return name;
  // That is a core's name: its host's and a number, if the hosts have names.
  const size_t slash = name.rfind('/');
  return slash != std::string::npos ? name.substr(0, slash) : fmt::format("node{}", host);
}

OarSpan OarResources::SpanOfHost(uint32_t host) const {
  return {(host > 0 ? ends_[host - 1] : 0) + 1, ends_[host]};
}

std::vector<OarSpan> OarResources::SpansOf(const NodeSet& nodes) const {
  std::vector<OarSpan> spans;
  for (const NodeRange range : nodes.ranges()) {
    spans.push_back(allocate_ == Allocate::kShares
                        ? OarSpan(SpanOfHost(range.begin).first, ends_[range.end - 1])
                        : OarSpan(range.begin + 1, range.end));
  }
  return spans;
}

std::vector<OarSpan> OarResources::SpansOf(const AdvanceReservation& reservation) const {
  if (allocate_ != Allocate::kShares || reservation.shares.empty())
    return SpansOf(NodeSet(reservation.nodes));
  std::vector<OarSpan> spans;
  ForEachShare(reservation.nodes, reservation.shares, [&](NodeRange range, const NodeShare& share) {
    for (uint32_t host = range.begin; host < range.end; ++host)
      spans.emplace_back(ends_[host] - HostAt(host).CoresThatCarry(share) + 1, ends_[host]);
  });
  return spans;
}

Json OarResources::Describe() const {
  Json hosts = Json::array();
  for (uint32_t host = 0; host < hosts_.size(); ++host) {
    const HostKind& kind = machine_.KindOf(HostId{hosts_[host].begin});
    const OarHost hardware = HostAt(host);
    const NodeShare& has = hardware.has;
    std::vector<uint32_t> first_cores;
    if (allocate_ != Allocate::kNodes && hardware.has_gpu_level()) {
      for (uint32_t gpu = 0; gpu <= has.gpus; ++gpu)
        first_cores.push_back(hardware.FirstCoreOf(gpu));
    }
    std::vector<std::string> partitions;
    for (const Partition& partition : machine_.info().partitions) {
      if (partition.nodes.Contains(NodeSet(hosts_[host]))) partitions.push_back(partition.name);
    }
    hosts.push_back({{"resources", ends_[host] - (host > 0 ? ends_[host - 1] : 0)},
                     {"first_cores_of_gpus", first_cores},
                     {"host", NameOfHost(host)},
                     {"cores", has.cores},
                     {"memory", has.memory},
                     {"gpus", has.gpus},
                     {"gpu_type", kind.gpu_type},
                     {"features", ListOf(kind.features)},
                     {"partitions", ListOf(partitions)}});
  }
  return hosts;
}

std::string OarResources::Among(const NodeSet& nodes) const {
  if (nodes.size() == machine_.num_nodes()) return "";
  std::vector<std::string> spans;
  for (const auto& [first, last] : SpansOf(nodes))
    spans.push_back(fmt::format("resource_id BETWEEN {} AND {}", first, last));
  return fmt::format("({})", fmt::join(spans, " OR "));
}

HostRequest OarResources::RequestAt(const ManagedJob& job, uint32_t size) const {
  HostRequest asked = job.asked;
  if (asked.unit != Allocate::kCores) {
    asked.hosts = {size, size};
  } else if (size != asked.cores) {
    JobRequest request = *job.request;
    request.preferred_nodes = size;
    asked = RequestForCores(request, job.eligibility.get(), machine_.info());
  }
  return asked;
}

OarResources::Choices OarResources::ChoicesFor(const ManagedJob& job, uint32_t size) const {
  const NodeSet eligible =
      job.eligibility ? job.eligibility->nodes : NodeSet(NodeRange{0, machine_.num_nodes()});
  if (eligible.size() < size) return {};
  HostRequest asked = RequestAt(job, size);
  Choices choices = ChoicesOn(asked, eligible);
  // Its fewest hosts are the largest ones, of which there may not be so many.
  while (choices.list.empty() && asked.unit == Allocate::kCores && asked.spreads &&
         ++asked.hosts.min <= std::min<size_t>(asked.cores, hosts_.size()))
    choices = ChoicesOn(asked, eligible);
  return choices;
}

OarResources::Choices OarResources::ChoicesOn(const HostRequest& asked,
                                              const NodeSet& eligible) const {
  const uint32_t hosts = asked.hosts.min;
  Choices choices;
  if (asked.unit == Allocate::kNodes) {
    choices.list.push_back(allocate_ == Allocate::kShares
                               ? Choice(Among(eligible), hosts, {})
                               : Choice(Among(eligible), 0, {false, hosts}));
    return choices;
  }

  const NodeShare share = asked.EvenShare();
  std::vector<std::pair<NodeSet, OarHost>> kinds;
  bool only_cores = share.gpus == 0;
  for (const NodeGroup& group : machine_.info().groups) {
    NodeSet nodes = group.nodes.Intersection(eligible);
    if (nodes.empty()) continue;
    const OarHost host{HardwareOf(machine_.KindOf(HostId{nodes.ranges().front().begin}))};
    // Wherever such a job's cores lie, they come with its memory.
    only_cores &=
        host.has.memory == 0 ||
        (asked.memory_per_host == 0 && asked.memory_per_core <= host.has.memory / host.has.cores);
    if (host.Covers(share)) kinds.emplace_back(std::move(nodes), host);
  }
  // With shares, OAR might pack it onto fewer nodes than its least number.
  if (asked.unit == Allocate::kCores && asked.spreads && only_cores && !asked.exclusive) {
    choices.list.push_back(Choice(Among(eligible), 0, {false, asked.cores}));
    return choices;
  }

  // For each amount that some kind of host needs, the cores that it has on such a host.
  std::map<OarAmount, uint32_t> amounts;
  for (const auto& [nodes, host] : kinds) {
    const OarAmount least = asked.exclusive ? OarAmount{} : LeastAmount(host, share);
    amounts.try_emplace(least, least.is_gpus ? host.FirstCoreOf(least.count) : least.count);
  }
  for (const auto& [amount, cores] : amounts) {
    NodeSet suitable;
    for (const auto& [nodes, host] : kinds) {
      if (Carries(host, amount, share)) suitable.Add(nodes);
    }
    if (HostsTouching(hosts_, suitable).size() < hosts) continue;
    if (choices.list.empty()) choices.holds_more = cores > share.cores;
    choices.list.push_back(Choice(Among(suitable), hosts, amount));
  }
  return choices;
}

uint32_t OarResources::HostOf(uint32_t resource) const {
  return std::lower_bound(ends_.begin(), ends_.end(), resource) - ends_.begin();
}

StartJob OarResources::StartOf(const ManagedJob& job, uint32_t size,
                               const std::vector<uint32_t>& resources) const {
  std::vector<uint32_t> hosts;
  std::vector<uint32_t> granted;
  for (const uint32_t resource : resources) {
    if (hosts.empty() || hosts.back() != HostOf(resource)) {
      hosts.push_back(HostOf(resource));
      granted.push_back(0);
    }
    ++granted.back();
  }
  StartJob start{job.index};
  if (job.asked.unit != Allocate::kCores) {
    for (const uint32_t host : hosts) start.nodes.Append(hosts_[host]);
    if (job.asked.unit == Allocate::kShares) start.shares = SharesWithin(job.asked, granted);
    return start;
  }
  // An even split, since that is what each host's memory was chosen for.
  const bool exact = resources.size() == size;
  const auto count = static_cast<uint32_t>(hosts.size());
  for (uint32_t place = 0, first = 0; place < count; first += granted[place++]) {
    const uint32_t even = size / count + (place < size % count ? 1 : 0);
    for (uint32_t core = 0; core < (exact ? granted[place] : std::min(even, granted[place]));
         ++core)
      start.nodes.Append(NodeRange{resources[first + core] - 1, resources[first + core]});
  }
  return start;
}

}  // namespace batchloop
