#include "clients/bridges/oar/oar_resources.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "absl/numeric/int128.h"
#include "clients/bridges/common/hosts.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

// The fewest of a host's cores that come with all of `share`, which the host covers.
uint32_t CoresThatCarry(const NodeShare& share, const NodeShare& host) {
  const auto part = [&host](uint64_t asked, uint64_t has) {
    return has == 0 ? 0
                    : static_cast<uint32_t>((absl::uint128(asked) * host.cores + has - 1) / has);
  };
  return std::max({1U, share.cores, part(share.gpus, host.gpus), part(share.memory, host.memory)});
}

Json Choice(const std::string& condition, uint32_t hosts, uint32_t resources) {
  Json choice = {{"levels", Json::array()}};
  if (hosts > 0) choice["levels"].push_back({{"resource", "network_address"}, {"value", hosts}});
  if (resources > 0)
    choice["levels"].push_back({{"resource", "resource_id"}, {"value", resources}});
  if (!condition.empty()) choice["condition"] = condition;
  return choice;
}

// Such as ",ib,big,", so that a rule can look for ",ib,".
std::string ListOf(const std::vector<std::string>& words) {
  return words.empty() ? "" : fmt::format(",{},", fmt::join(words, ","));
}

}  // namespace

OarResources::OarResources(const Machine& machine, Allocate allocate)
    : machine_(machine), shares_(allocate == Allocate::kShares), hosts_(HostsOf(machine)) {
  for (const NodeRange host : hosts_)
    ends_.push_back(size_ += shares_ ? machine.KindOf(HostId{host.begin}).cores : host.size());
}

Json OarResources::Describe() const {
  Json hosts = Json::array();
  for (size_t host = 0; host < hosts_.size(); ++host) {
    const HostKind& kind = machine_.KindOf(HostId{hosts_[host].begin});
    const NodeShare has = HardwareOf(kind);
    std::vector<std::string> partitions;
    for (const Partition& partition : machine_.info().partitions) {
      if (partition.nodes.Contains(NodeSet(hosts_[host]))) partitions.push_back(partition.name);
    }
    hosts.push_back({{"resources", ends_[host] - (host > 0 ? ends_[host - 1] : 0)},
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
  for (const NodeRange range : nodes.ranges()) {
    const uint64_t before = shares_ && range.begin > 0 ? ends_[range.begin - 1] : range.begin;
    spans.push_back(fmt::format("resource_id BETWEEN {} AND {}", before + 1,
                                shares_ ? ends_[range.end - 1] : range.end));
  }
  return fmt::format("({})", fmt::join(spans, " OR "));
}

Json OarResources::ChoicesFor(const ManagedJob& job, ResourceManager& manager) const {
  HostRequest asked = job.asked;
  Json choices = ChoicesOn(asked, job, manager);
  // Its fewest hosts are the largest ones, of which there may not be so many.
  while (choices.empty() && asked.unit == Allocate::kCores && asked.spreads &&
         ++asked.hosts.min <= std::min<size_t>(asked.cores, hosts_.size()))
    choices = ChoicesOn(asked, job, manager);
  return choices;
}

Json OarResources::ChoicesOn(const HostRequest& asked, const ManagedJob& job,
                             ResourceManager& manager) const {
  const NodeSet eligible =
      job.eligibility ? job.eligibility->nodes : NodeSet(NodeRange{0, machine_.num_nodes()});
  const bool by_core = asked.unit == Allocate::kCores;
  const uint32_t hosts = by_core ? asked.hosts.min : RigidSizeOf(*job.request);
  if (asked.unit == Allocate::kNodes)
    return Json::array({Choice(Among(eligible), shares_ ? hosts : 0, shares_ ? 0 : hosts)});

  struct Kind {
    NodeSet nodes;
    uint32_t cores = 0;
    uint32_t needed = 0;
  };
  const NodeShare share = asked.EvenShare();
  std::vector<Kind> kinds;
  bool only_cores = share.gpus == 0;
  for (const NodeGroup& group : machine_.info().groups) {
    NodeSet nodes = group.nodes.Intersection(eligible);
    if (nodes.empty()) continue;
    const NodeShare has = HardwareOf(machine_.KindOf(HostId{nodes.ranges().front().begin}));
    // Wherever such a job's cores lie, they come with its memory.
    only_cores &= has.memory == 0 ||
                  (asked.memory_per_host == 0 && asked.memory_per_core <= has.memory / has.cores);
    if (has.cores >= share.cores && has.gpus >= share.gpus &&
        (has.memory == 0 || has.memory >= share.memory))
      kinds.push_back({std::move(nodes), has.cores, CoresThatCarry(share, has)});
  }
  // With shares, OAR might pack it onto fewer nodes than its least number.
  if (by_core && asked.spreads && only_cores && !asked.exclusive)
    return Json::array({Choice(Among(eligible), 0, asked.cores)});

  // By the cores that it holds of each host, where 0 stands for all.
  std::map<uint32_t, NodeSet> nodes_by_cores;
  for (const Kind& kind : kinds) nodes_by_cores.try_emplace(asked.exclusive ? 0 : kind.needed);
  Json choices = Json::array();
  uint32_t fewest = 0;
  for (auto& [cores, nodes] : nodes_by_cores) {
    for (const Kind& kind : kinds) {
      if (cores == 0 || (kind.needed <= cores && cores <= kind.cores)) nodes.Add(kind.nodes);
    }
    if (HostsTouching(hosts_, nodes).size() < hosts) continue;
    if (choices.empty()) fewest = cores;
    choices.push_back(Choice(Among(nodes), hosts, cores));
  }
  if (fewest > share.cores)
    manager.Complain(*job.request,
                     "given idle cores too, since OAR has memory and GPUs only with their cores");
  return choices;
}

uint32_t OarResources::HostOf(uint32_t resource) const {
  return std::lower_bound(ends_.begin(), ends_.end(), resource) - ends_.begin();
}

StartJob OarResources::StartOf(const ManagedJob& job,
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
  const bool exact = resources.size() == job.asked.cores;
  const auto count = static_cast<uint32_t>(hosts.size());
  for (uint32_t place = 0, first = 0; place < count; first += granted[place++]) {
    const uint32_t even = job.asked.cores / count + (place < job.asked.cores % count ? 1 : 0);
    for (uint32_t core = 0; core < (exact ? granted[place] : std::min(even, granted[place]));
         ++core)
      start.nodes.Append(NodeRange{resources[first + core] - 1, resources[first + core]});
  }
  return start;
}

}  // namespace batchloop
