#pragma once

#include <optional>
#include <string>
#include <vector>

#include "simcore/formats/snapshots/record_values.h"
#include "simcore/formats/workloads/logs/job_account.h"

namespace batchloop {

enum class JobStage : uint8_t { kPending, kRunning, kSuspended, kEnded };

// One job, or the pending tasks of an array, as of the moment at which its file was written.
struct ListedJob {
  JobStage stage = JobStage::kPending;
  JobAccount account;  // Its run time is that so far, unless it has ended.
  std::string raw_id;
  std::string node_list;
  std::vector<uint32_t> cpus_by_node;
  bool is_held = false;
  bool waits_for_limit = false;  // of a QOS or an association
  // Whether its record has these fields, be they empty.
  bool states_limit = false;
  bool states_reservation = false;
};

ListedJob ReadJobRecord(const StateRecord& record, RecordValues& values);

// The tasks in an id such as "7_[3-5,8%2]".
struct ArrayTasks {
  std::vector<std::string> ids;  // such as "7_3"
  uint32_t at_once = 0;          // 0 for no limit
};

// Any other id stands for itself.
absl::StatusOr<ArrayTasks> TasksIn(const std::string& id, uint32_t max_tasks);

}  // namespace batchloop
