#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simcore/model/outage.h"
#include "simcore/model/reservation.h"
#include "simcore/model/workload.h"

// The state of a live machine, as its files tell it. Nodes still go by their names.

namespace batchloop {

// Where a running job is.
struct JobPlace {
  std::vector<std::string> nodes;
  std::vector<uint32_t> cpus;  // on each of them, if that is told
};

struct SnapshotNode {
  Availability availability = Availability::kUp;
  bool in_maintenance = false;
  bool is_reserved = false;
  // These are 0 or empty where no file tells them.
  uint32_t cpus = 0;
  uint64_t memory = 0;
  uint32_t gpus = 0;
  std::string gpu_type;
  std::vector<std::string> features;
  std::vector<std::string> partitions;
};

struct SnapshotPartition {
  bool is_default = false;
  double max_seconds = kNever;
};

struct SnapshotReservation {
  AdvanceReservation terms;              // without nodes and shares
  std::vector<std::string> nodes;        // empty for all
  std::map<std::string, uint32_t> cpus;  // by node, unless it has whole ones
};

struct Snapshot {
  std::string file;            // for messages: the first that has jobs, or else the first of all
  std::optional<double> time;  // a whole number; there is none without jobs or --snapshot-at
  bool has_dates = false;
  bool has_times = false;  // of submissions or starts, and not only durations

  // Those that run or wait, as a log's jobs. One that runs has its start in `earlier_start`.
  Workload jobs;
  absl::flat_hash_map<std::string, JobPlace> places;  // by id
  absl::flat_hash_set<std::string> open_ended;        // the ids of those without a known run time
  bool states_limits = true;                          // for all of those
  bool states_reservations = false;                   // of its jobs, even if none has one
  Workload past;                                      // the jobs that have ended

  std::map<std::string, SnapshotNode> nodes;
  std::map<std::string, SnapshotPartition> partitions;
  std::vector<SnapshotReservation> reservations;
  bool lists_reservations = false;              // even if there are none
  std::optional<std::vector<PastUsage>> usage;  // as sshare tells it
};

}  // namespace batchloop
