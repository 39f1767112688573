#include "clients/bridges/slurm/submission.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "clients/bridges/common/hosts.h"
#include "clients/bridges/slurm/job_attributes.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/sbatch_terms.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr double kMaxMinutes = 365 * 1440 * 100.0;

void AddSize(const HostRequest& asked, uint32_t num_hosts, Json& call) {
  const uint32_t most = std::max(asked.hosts.min, std::min(asked.hosts.max, num_hosts));
  // Where cores are allocated, the simulation has no least number of hosts.
  if (!asked.spreads || asked.unit != Allocate::kCores) call["min_nodes"] = asked.hosts.min;
  if (!asked.spreads) call["max_nodes"] = most;
  const uint32_t least_cores = std::max(1U, asked.cores_per_host) * asked.hosts.min;
  call["min_cores"] = asked.cores > 0 ? asked.cores : least_cores;
  // Given tasks for each node, Slurm 22.05 counts them on the least of a range, and gives no more.
  if (asked.cores_per_host > 0)
    call[most > asked.hosts.min ? "cpus-per-task" : "tasks_per_node"] = asked.cores_per_host;
  if (asked.cores > 0 || (asked.cores_per_host > 0 && most == asked.hosts.min))
    call["tasks"] = call["min_cores"];
  call["exclusive"] = asked.exclusive;
}

// A request is rounded up and a node's memory down, which must not keep a job off a node that has
// just enough.
uint64_t Megabytes(uint64_t bytes, const MachineInfo& machine) {
  uint64_t megabytes = (bytes + kMegabyte - 1) / kMegabyte;
  for (const NodeGroup& group : machine.groups) {
    if (const uint64_t has = std::max(group.memory, group.host_memory); has >= bytes)
      megabytes = std::min(megabytes, has / kMegabyte);
  }
  return std::max<uint64_t>(1, megabytes);
}

void AddMemory(const HostRequest& asked, const SiteConf& conf, const MachineInfo& machine,
               Json& call) {
  if (conf.states_memory && asked.memory_per_host > 0) {
    call["megabytes_per_node"] = Megabytes(asked.memory_per_host, machine);
  } else if (conf.states_memory && asked.memory_per_core > 0) {
    call["megabytes_per_core"] = Megabytes(asked.memory_per_core, machine);
  } else if (conf.needs_least_memory) {
    call["megabytes_per_node"] = 1;
  }
}

std::string GresOf(const ManagedJob& job, uint32_t gpus, const SiteConf& conf) {
  const auto type = conf.gpu_types.find(absl::AsciiStrToLower(job.request->resources->gpu_type));
  return fmt::format("gpu:{}{}", type != conf.gpu_types.end() ? type->second + ":" : "", gpus);
}

// Slurm minds the case of a feature, and blanks.
std::string ConstraintOf(std::string_view expression, const SiteConf& conf) {
  std::string constraint;
  while (!expression.empty()) {
    const size_t length = std::max<size_t>(1, expression.find_first_of("&,|()[]* \t"));
    const std::string word(expression.substr(0, length));
    expression.remove_prefix(word.size());
    const auto known = conf.features.find(absl::AsciiStrToLower(word));
    if (known != conf.features.end() && !constraint.ends_with('*')) {
      constraint += known->second;
    } else if (word != " " && word != "\t") {
      constraint += word == "," ? "&" : word;
    }
  }
  return constraint;
}

void AddPartitions(const JobRequest& request, const SiteConf& conf, ResourceManager& manager,
                   Json& call) {
  std::vector<std::string> known;
  std::vector<std::string> unknown;
  for (const absl::string_view part :
       absl::StrSplit(request.partition, ',', absl::SkipWhitespace())) {
    const std::string name(absl::StripAsciiWhitespace(part));
    const std::string* partition = conf.PartitionOrNull(name);
    (partition != nullptr ? known : unknown).push_back(partition != nullptr ? *partition : name);
  }
  for (const std::string& name : unknown) {
    manager.Complain(request, fmt::format("sent to {}, since slurm.conf has no {}",
                                          known.empty() ? "the default partition"
                                                        : "only some of the partitions asked for",
                                          Quoted(name)));
  }
  if (known.empty() && !conf.has_default_partition) known.push_back(conf.partitions.front());
  if (!known.empty()) call["partition"] = fmt::format("{}", fmt::join(known, ","));
}

// Slurm cannot see all that makes a node unsuitable, such as an application's burst buffer. It sees
// which lack GPUs, and those must stay: their jobs bear on the start that backfilling expects.
NodeSet NodesToExclude(const ManagedJob& job, const Machine& machine) {
  if (!job.eligibility || job.eligibility->nodes.size() == machine.num_nodes()) return {};
  NodeSet nodes = NodeSet(NodeRange{0, machine.num_nodes()}).Without(job.eligibility->nodes);
  for (const NodeGroup& group : machine.info().groups) {
    if (std::max(group.gpus, group.host_gpus) < job.asked.gpus_per_host)
      nodes = nodes.Without(group.nodes);
  }
  return nodes;
}

}  // namespace

Json SubmissionOf(const ManagedJob& job, const Controller& controller, const Machine& machine,
                  const std::vector<NodeRange>& hosts, ResourceManager& manager) {
  const JobRequest& request = *job.request;
  const SiteConf& conf = controller.conf();
  // The tasks of an array have one name.
  const std::optional<Sibling> task = ArrayTaskOf(request.id);
  Json call = {{"call", "submit"},
               {"name", task ? std::string(task->whole) : request.id.substr(0, kLongestJobName)},
               {"user", controller.UserIdOf(request)}};
  if (!controller.AccountOf(request).empty()) call["account"] = controller.AccountOf(request);
  AddSize(job.asked, machine.num_hosts(), call);
  AddMemory(job.asked, conf, machine.info(), call);
  AddPartitions(request, conf, manager, call);
  if (job.limit != kNever) call["minutes"] = MinutesOf(job.limit);
  if (job.asked.gpus_per_host > 0) call["gres"] = GresOf(job, job.asked.gpus_per_host, conf);
  if (!QosOf(request).empty()) call["qos"] = QosOf(request);
  if (!FeaturesOf(request).empty()) call["constraint"] = ConstraintOf(FeaturesOf(request), conf);
  if (const NodeSet excluded = NodesToExclude(job, machine); !excluded.empty())
    call["excluded"] = conf.NamesOf(hosts, excluded);
  AddAttributes(job, controller, manager, call);
  return call;
}

uint32_t MinutesOf(double seconds) {
  return static_cast<uint32_t>(std::clamp(std::ceil(seconds / 60), 1.0, kMaxMinutes));
}

std::vector<Json> CallsForRunningJob(const ManagedJob& job, Json call, const SiteConf& conf,
                                     const std::vector<NodeRange>& hosts) {
  for (const char* of_the_past :
       {"constraint", "contiguous", "cpus-per-task", "deadline", "excluded", "least_seconds",
        "mincpus", "ntasks-per-core", "ntasks-per-socket", "prefer", "reservation", "switches"})
    call.erase(of_the_past);
  // No limit refuses so short a time. The job gets its true end once Slurm has started it.
  if (call.contains("minutes")) call["minutes"] = 1;
  const EarlierStart& start = *job.running;
  // By the cores and the GPUs that it has on each, with 0 cores for whole hosts.
  std::map<std::pair<uint32_t, uint32_t>, NodeSet> alike;
  if (!start.shares.empty()) {
    ForEachShare(start.nodes, start.shares, [&](NodeRange nodes, const NodeShare& share) {
      alike[{share.cores, share.gpus}].Add(NodeSet(nodes));
    });
  } else if (job.asked.unit == Allocate::kCores) {
    const NodeSet cores(start.nodes);
    for (const uint32_t host : HostsTouching(hosts, cores)) {
      const NodeSet on_host = cores.Intersection(NodeSet(hosts[host]));
      alike[{on_host.size(), job.asked.gpus_per_host}].Add(on_host);
    }
  } else {
    alike[{0, job.asked.gpus_per_host}] = NodeSet(start.nodes);
    call["exclusive"] = true;
  }
  std::vector<Json> calls;
  for (const auto& [amounts, nodes] : alike) {
    const size_t count = HostsTouching(hosts, nodes).size();
    const uint32_t cores = std::max(1U, amounts.first);
    Json& piece = calls.emplace_back(call);
    piece.update({{"nodelist", conf.NamesOf(hosts, nodes)},
                  {"min_nodes", count},
                  {"max_nodes", count},
                  {"min_cores", count * cores},
                  {"tasks", count * cores},
                  {"tasks_per_node", cores}});
    piece.erase("gres");
    if (amounts.second > 0) piece["gres"] = GresOf(job, amounts.second, conf);
    call.erase("licenses");  // They are for the whole job.
  }
  return calls;
}

}  // namespace batchloop
