#include "simcore/workload/log_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "simcore/base/divide_up.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/request_fit.h"
#include "simcore/workload/job_counts.h"

namespace batchloop {

namespace {

uint32_t GpusOf(const Job& job) { return std::max(0, job.recorded_gpus); }

// The memory of the whole job, split evenly. The job must still have the size that its log gives.
uint64_t MemoryOfEach(const Job& job, uint32_t parts) {
  const ResourceRequest& asked = *job.request.resources;
  const double hosts = std::max(1, job.recorded_hosts);
  const double cpus = job.size_unit == SizeUnit::kCpus ? job.request.nodes.min : hosts;
  const double total = static_cast<double>(asked.memory_per_node) * hosts +
                       static_cast<double>(asked.memory_per_core) * cpus;
  return static_cast<uint64_t>(std::min(total / parts, static_cast<double>(limits::kMemory)));
}

// For a job whose hosts are no longer those that its memory was meant for.
void CountMemoryByCore(const Job& job, ResourceRequest& asked) {
  if (asked.memory_per_node == 0) return;
  asked.memory_per_core = MemoryOfEach(job, job.request.nodes.min);
  asked.memory_per_node = 0;
}

}  // namespace

LogFitter::LogFitter(const MachineInfo& machine, const MachineInfo& hosts, Allocate allocate,
                     const WorkloadHeader& log)
    : hosts_(hosts),
      allocate_(allocate),
      site_(SiteOf(machine)),
      counts_nodes_(log.has_one_cpu_per_node && machine.num_nodes >= log.machine_size),
      matches_requests_(allocate == Allocate::kShares || hosts.states_memory() ||
                        hosts.states_features() || hosts.states_gpu_types() ||
                        !hosts.partitions.empty()) {
  site_.nodes_per_host = machine.num_nodes / hosts.num_nodes;
  for (const NodeGroup& group : hosts.groups)
    largest_ = {std::max(largest_.cores, group.cores), std::max(largest_.gpus, group.gpus)};
}

uint32_t LogFitter::NodesFor(const Job& job) const {
  const uint32_t size = job.request.nodes.min;
  if (counts_nodes_) return size;
  if (job.size_unit == SizeUnit::kHosts)
    return std::min<uint64_t>(UINT32_MAX, uint64_t{size} * site_.nodes_per_host);
  if (job.size_unit == SizeUnit::kGpus && site_.gpus > 0) return DivideUp(size, site_.gpus);
  return site_.cores > 1 && job.recorded_hosts > 0 ? job.recorded_hosts
                                                   : DivideUp(size, site_.cores);
}

uint32_t LogFitter::HostsToKeep(const Job& job) {
  if (job.recorded_hosts <= 0) return 0;
  const auto hosts = static_cast<uint32_t>(job.recorded_hosts);
  const uint32_t cpus = job.size_unit == SizeUnit::kCpus ? job.request.nodes.min : hosts;
  if (InsistsOnItsNodes(job) ||
      (DivideUp(cpus, hosts) <= largest_.cores &&
       (largest_.gpus == 0 || DivideUp(GpusOf(job), hosts) <= largest_.gpus)))
    return std::min(hosts, cpus);
  // That each CPU is a node where nodes have one core is no news.
  if (largest_.cores > 1) ++spread_further_;
  return 0;
}

void LogFitter::AskForWholeNodes(Job& job, ResourceRequest& asked) const {
  JobRequest& request = job.request;
  const bool splits_gpus =
      job.recorded_gpus > 0 && site_.gpus > 0 && request.gpus_per_node.max == 0;
  uint32_t nodes = NodesFor(job);
  if (splits_gpus && job.recorded_hosts <= 0 && job.size_unit == SizeUnit::kCpus)
    nodes = std::max(nodes, DivideUp(GpusOf(job), site_.gpus));
  if (asked.memory_per_core > 0 || job.recorded_hosts > 0 || largest_.cores == 1) {
    asked.memory_per_node = MemoryOfEach(job, nodes);
    asked.memory_per_core = 0;
  }
  if (splits_gpus)
    request.gpus_per_node.min = request.gpus_per_node.max = DivideUp(GpusOf(job), nodes);
  // Otherwise it would get one core of each node.
  if (allocate_ == Allocate::kShares && (asked.names_memory() || request.gpus_per_node.max > 0))
    asked.exclusive = true;
  request.nodes = {nodes, nodes};
}

void LogFitter::AskForCores(Job& job, ResourceRequest& asked) {
  JobRequest& request = job.request;
  const uint32_t cores = NodesFor(job);
  asked.num_hosts = std::min(cores, HostsToKeep(job));
  if (asked.num_hosts == 0 && (job.recorded_hosts > 0 || largest_.cores == 1))
    CountMemoryByCore(job, asked);
  if (job.recorded_gpus > 0 && request.gpus_per_node.max == 0) {
    // Where each host has one core, the nodes are still whole hosts, with their GPUs.
    if (site_.gpus > 0) {
      request.gpus_per_node.min = request.gpus_per_node.max = DivideUp(GpusOf(job), cores);
    } else if (largest_.gpus > 0) {
      asked.num_gpus = GpusOf(job);
    }
  }
  request.nodes = {cores, cores};
}

void LogFitter::AskAsLogged(Job& job, ResourceRequest& asked) {
  JobRequest& request = job.request;
  const uint32_t hosts = HostsToKeep(job);
  if (largest_.gpus > 0 && request.gpus_per_node.max == 0) asked.num_gpus = GpusOf(job);
  // Where there are no GPUs, a core stands for each GPU of a log that counts nothing else.
  if (job.size_unit == SizeUnit::kCpus || asked.num_gpus == 0) {
    asked.num_cores = request.nodes.min;
    if (hosts == 0 && (job.recorded_hosts > 0 || largest_.cores == 1))
      CountMemoryByCore(job, asked);
  }
  asked.spreads = hosts == 0;
  request.nodes.min = request.nodes.max = std::max(1U, hosts);
}

// A log may come from another site than the machine.
void LogFitter::KeepKnownPartitions(JobRequest& request) {
  if (hosts_.partitions.empty() || request.partition.empty()) return;
  if (!PartitionsOf(hosts_, request).empty()) return;
  if (without_partition_++ == 0) first_unknown_partition_ = request.partition;
  request.partition.clear();
}

void LogFitter::Fit(Job& job) {
  JobRequest& request = job.request;
  KeepKnownPartitions(request);
  if (const uint32_t hosts = std::max(0, job.recorded_hosts);
      largest_.cores == 1 && job.size_unit == SizeUnit::kCpus && hosts > 0 &&
      hosts <= hosts_.num_nodes && request.nodes.min > hosts_.num_nodes)
    missed_cores_ = std::max<uint32_t>(missed_cores_, DivideUp(request.nodes.min, hosts));
  if (job.recorded_gpus > 0) {
    request.attributes.emplace_back("gpus", std::to_string(job.recorded_gpus));
    if (largest_.gpus == 0) {
      request.gpus_per_node = {};
      ++without_gpus_;
    }
  }
  // Most logs name nothing else, and should not pay for those that do.
  if (!matches_requests_ && request.resources.is_default() && job.recorded_gpus <= 0 &&
      (allocate_ != Allocate::kCores || job.recorded_hosts <= 0)) {
    request.nodes.min = request.nodes.max = NodesFor(job);
    return;
  }
  ResourceRequest asked = *request.resources;
  if (allocate_ == Allocate::kCores) {
    AskForCores(job, asked);
  } else if (matches_requests_ && !counts_nodes_ && job.size_unit != SizeUnit::kHosts) {
    AskAsLogged(job, asked);
  } else {
    AskForWholeNodes(job, asked);
  }
  if (asked != *request.resources) request.resources = pool_.Share(asked);
}

void LogFitter::Warn(const std::string& file, std::vector<std::string>& warnings) const {
  if (without_gpus_ > 0) {
    warnings.push_back(fmt::format("{}: the machine has no GPUs, so those of {} do not count", file,
                                   CountOfJobs(without_gpus_)));
  }
  if (missed_cores_ > 0) {
    warnings.push_back(
        fmt::format("{0}: each node has one core here, while the log shows {1} CPUs on a node; "
                    "give --cores {1}",
                    file, missed_cores_));
  }
  if (spread_further_ > 0) {
    warnings.push_back(fmt::format(
        "{}: no node is as large as those of {}, which may therefore get more nodes than logged",
        file, CountOfJobs(spread_further_)));
  }
  if (without_partition_ > 0) {
    warnings.push_back(fmt::format(
        "{}: the machine lacks the partition of {}, such as {}; its default is used in their place",
        file, CountOfJobs(without_partition_), Quoted(first_unknown_partition_)));
  }
}

bool InsistsOnItsNodes(const Job& job) {
  const std::string* nodes = FindOrNull(job.request.attributes, "nodes");
  return nodes != nullptr && nodes->find('-') == std::string::npos;
}

Job WithoutLoggedNodes(Job job) {
  ResourceRequest asked = *job.request.resources;
  if (asked.memory_per_node > 0) {
    asked.memory_per_core = static_cast<uint64_t>(static_cast<double>(asked.memory_per_node) *
                                                  job.request.nodes.min / asked.num_cores);
    asked.memory_per_node = 0;
  }
  asked.spreads = true;
  job.request.resources = std::move(asked);
  job.request.nodes = {1, 1};
  if (job.request.resources->num_gpus > 0) job.request.gpus_per_node = {};
  return job;
}

void CountCpusAsNodes(Workload& log) {
  log.counts_cpus = false;
  ResourcePool pool;
  for (Job& job : log.jobs) {
    if (!job.request.resources->names_memory()) continue;
    ResourceRequest asked = *job.request.resources;
    asked.memory_per_node = MemoryOfEach(job, job.request.nodes.min);
    asked.memory_per_core = 0;
    job.request.resources = pool.Share(asked);
  }
}

}  // namespace batchloop
