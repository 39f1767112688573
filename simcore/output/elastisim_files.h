#pragma once

#include <string>

namespace batchloop {

// The output files that an ElastiSim configuration asks for. Its reader fills this in, and the
// results follow it; the simulation never sees it.
struct ElastiSimFiles {
  // Base names. A file whose name is empty is not written.
  std::string job_statistics;
  std::string node_utilization;
  std::string cpu_utilization;
  std::string gpu_utilization;
  std::string network_activity;
  std::string pfs_utilization;
  std::string task_times;

  double sensing_interval = 0;  // the seconds between the rows of the sampled files; 0 for none
};

}  // namespace batchloop
