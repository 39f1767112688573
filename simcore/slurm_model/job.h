#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "simcore/model/eligibility.h"
#include "simcore/model/job.h"
#include "simcore/slurm_model/layout.h"

namespace batchloop::slurm_model {

struct Standing;

// One of sbatch's options, or nothing.
inline std::string Attribute(const JobRequest& request, std::string_view name) {
  const std::string* value = FindOrNull(request.attributes, name);
  return value != nullptr ? *value : "";
}

// What a job asks of the nodes of one partition. Jobs that ask for the same share one.
struct Demand {
  const PartitionRules* partition = nullptr;
  const Qos* qos = nullptr;  // only if that decides whom it may preempt
  bool preempts = false;
  NodeBits nodes;
  NodeBits searched_nodes;             // Backfilling also looks at those that lack only GPUs.
  std::vector<NodeBits> alternatives;  // For features such as "[a|b]": it gets nodes of only one.
  std::vector<uint32_t> required_nodes;
  uint32_t min_nodes = 1;
  uint32_t wanted_nodes = 1;  // It takes so many if they are free.
  uint32_t max_nodes = 1;     // It takes more than it wants only to find its cores.
  int64_t total_cores = 0;    // 0 if it takes `least_cores` of each node
  int64_t least_cores = 1;
  int64_t cores_per_task = 1;
  int64_t cores_per_asked_core = 1;  // More where MaxMemPerCPU has raised them.
  int64_t gpus = 0;
  std::optional<Measure> gpu_type;  // if it names one
  int64_t memory_per_node = 0;
  int64_t memory_per_core = 0;
  bool whole_nodes = false;
  bool all_memory = false;
  Amounts least_amounts{};  // that it holds in all
  double likely_cpus = 0;   // that it would hold on an idle machine, with whole cores or nodes

  uint32_t waiting_jobs = 0;
  // What a backfill pass has found for one job, so that it need not look again for an equal one.
  struct Findings {
    uint64_t pass = 0;
    double blocked_from_seconds = kNever;  // No job that is so long can start now.
    double unplanned_seconds = -1;         // A job of this length has found no place in the plan,
    bool unplanned_was_tested = false;     // and has counted towards bf_max_job_test.
  } findings;

  // The cores that it could use of a node with that room, or 0.
  int64_t OfferOf(const Node& node, const Room& room) const {
    if (room.cores < (whole_nodes ? node.capacity.cores : least_cores) || room.gpus < gpus ||
        room.memory < MemoryOn(node, least_cores))
      return 0;
    if (total_cores == 0) return whole_nodes ? room.cores : least_cores;
    const int64_t cores = MemoryOn(node, room.cores) > room.memory
                              ? room.memory / memory_per_core / node.unit * node.unit
                              : room.cores;
    return cores_per_task > 1 ? cores - cores % cores_per_task : cores;
  }
  int64_t MemoryOn(const Node& node, int64_t cores) const {
    if (all_memory && node.capacity.memory != kEndlessMemory) return node.capacity.memory;
    return memory_per_node + (memory_per_core > 0 ? memory_per_core * node.RoundUp(cores) : 0);
  }
  // What Slurm keeps from other jobs, if the job uses so many cores.
  Room HeldOn(const Node& node, int64_t cores) const {
    return {whole_nodes ? node.capacity.cores : node.RoundUp(cores), gpus, MemoryOn(node, cores)};
  }
};

// A job in one of its partitions.
struct Choice {
  std::shared_ptr<Demand> demand;
  const Standing* standing = nullptr;
  double minutes = kNever;  // its time limit
  double seconds = 0;       // how long plans keep its nodes
  double fixed_priority = 0;
  // Once a backfill pass has found nodes for it, its size is that of the CPUs that it would hold,
  // and the next calculation adds this to its priority. The model skips the plans that cannot
  // matter, so it takes the nodes for found unless a pass since the last calculation has failed.
  double later_priority = 0;
  enum class Search : uint8_t { kUnknown, kFailed, kFound };
  mutable Search search = Search::kUnknown;

  void NoteSearch(bool has_found) const {
    if (search != Search::kFound) search = has_found ? Search::kFound : Search::kFailed;
  }
  uint32_t priority = 0;
  uint64_t rank = 0;  // in the queue; the highest is the first
};

// Licences, or the places of an array that may run only so many tasks at once.
struct Tokens {
  double total = 0;
  double taken = 0;
};

struct Seat {
  uint32_t node = 0;
  Room held;
};

struct Job {
  enum class State : uint8_t { kHeld, kWaiting, kRunning, kSuspended };

  JobIndex index{};
  std::shared_ptr<const JobRequest> request;
  std::shared_ptr<const Eligibility> eligibility;
  std::vector<Choice> choices;
  std::vector<std::pair<Tokens*, double>> tokens;
  const std::string* reservation = nullptr;
  double nice = 0;
  bool is_requeued = true;  // and not killed, if it loses its nodes
  bool counts_one_node = false;
  // The parts of a heterogeneous job, which start together. It is null for any other job.
  std::shared_ptr<std::vector<JobIndex>> parts;
  bool exclusive_user = false;  // It shares nodes only with its user's other jobs.
  State state = State::kHeld;
  bool has_succeeded = false;

  // While it waits:
  uint64_t ticket = 0;  // Of equal ranks, the lowest is the first.
  double earliest_start = -kNever;
  double aging_since = kNever;

  // While it has nodes:
  const Choice* chosen = nullptr;
  double start = 0;
  double end = 0;  // as planned
  double suspended_at = 0;
  std::vector<Seat> seats;
  std::vector<Seat> granted;  // at its start, which its shares in the simulation may fall short of
  Amounts held{};
};

}  // namespace batchloop::slurm_model
