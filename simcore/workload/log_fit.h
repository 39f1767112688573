#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simcore/formats/workloads/resource_pool.h"
#include "simcore/model/machine_info.h"
#include "simcore/model/options.h"
#include "simcore/model/workload.h"
#include "simcore/workload/site.h"

namespace batchloop {

// Turns the sizes of a log's jobs, which count CPUs, into requests for one machine.
class LogFitter {
 public:
  // `machine` is the one that runs the jobs, and `hosts` the same with whole hosts as its nodes.
  // They differ only where cores are allocated. `hosts` must outlive the fitter.
  LogFitter(const MachineInfo& machine, const MachineInfo& hosts, Allocate allocate,
            const WorkloadHeader& log);

  void Fit(Job& job);

  // Of what the jobs so far have lost.
  void Warn(const std::string& file, std::vector<std::string>& warnings) const;

 private:
  uint32_t NodesFor(const Job& job) const;
  // The hosts that the log has recorded, or 0 if so many of this machine's cannot hold the job.
  uint32_t HostsToKeep(const Job& job);
  void AskForWholeNodes(Job& job, ResourceRequest& asked) const;
  void AskForCores(Job& job, ResourceRequest& asked);
  void AskAsLogged(Job& job, ResourceRequest& asked);
  void KeepKnownPartitions(JobRequest& request);

  const MachineInfo& hosts_;
  Allocate allocate_;
  Site site_;
  NodeShare largest_;  // the most of each resource that a host has
  bool counts_nodes_;
  // Whether a job names its cores, so that it gets its share, or nodes that are large enough.
  bool matches_requests_;
  ResourcePool pool_;
  uint64_t without_gpus_ = 0;
  uint64_t spread_further_ = 0;
  uint32_t missed_cores_ = 0;  // of a node, in a job that is too large only for lack of them
  uint64_t without_partition_ = 0;
  std::string first_unknown_partition_;
};

// Whether its number of nodes is what its user demands, and not only what a log shows.
bool InsistsOnItsNodes(const Job& job);

// For a fitted job with a total of cores: the same, on as many nodes as it takes. It must be fitted
// again.
Job WithoutLoggedNodes(Job job);

// For a log that is fitted to no machine: each of its CPUs becomes a node, with its part of the
// job's memory.
void CountCpusAsNodes(Workload& log);

}  // namespace batchloop
