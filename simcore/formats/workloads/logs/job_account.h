#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/workloads/logs/job_states.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/formats/workloads/logs/logged_memory.h"

namespace batchloop {

// What a resource manager has recorded of one run of a job. Times are seconds.
struct JobAccount {
  uint64_t line = 0;
  std::string id;           // "7_3" is a task of the array 7, and "80+1" a part of the job 80
  std::string_view raw_id;  // the number that Slurm gives each of those
  bool id_is_whole = true;  // one that is cut off may be the same for different jobs
  std::string_view cluster;
  std::string_view node_list;
  std::optional<double> submit;
  std::optional<double> eligible;
  std::optional<double> start;
  std::optional<double> end;  // or, if it was cancelled in the queue, the time of that
  std::optional<double> wait;
  std::optional<double> run_time;
  std::optional<double> limit;  // kNever if the log says that there is none
  LoggedSize size;
  LoggedState state;
  std::string user;
  std::string account;
  std::string partition;
  std::string qos;
  std::string constraint;
  double priority = 0;
  std::string dependency;  // as sbatch takes it
  LoggedMemory memory;
  std::string gpu_type;
  bool gpus_are_per_host = false;  // If true, `size.gpus` are for each of any number of hosts.
  bool exclusive = false;
  // It shares its nodes with few jobs or none, which only Slurm can tell from exclusive use.
  bool nearly_exclusive = false;
  bool was_never_eligible = false;
  // What it has asked for and the model cannot honour, each as a clause such as "--nodelist is not
  // honoured". The user gets one warning for each distinct text.
  std::vector<std::string> remarks;
  // The same for what Slurm does honour, and those of sbatch's options by their long names.
  std::vector<std::string> remarks_without_slurm;
  Named<std::string> attributes;
};

inline constexpr const char* kUnreadableMemory = "an unreadable amount of memory counts as none";

}  // namespace batchloop
