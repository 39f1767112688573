#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/model/machine_info.h"
#include "simcore/slurm_model/node_bits.h"
#include "simcore/slurm_model/rules.h"

// The machine as Slurm sees it. In this folder, a node's number is its place in Slurm's order,
// which is that of the names. The simulation's number for it is its `id`.

namespace batchloop::slurm_model {

// What a node has, what is free or what a job holds. A suspended job keeps its cores from the jobs
// that may not preempt it, so what is free can be below 0.
struct Room {
  int64_t cores = 0;
  int64_t gpus = 0;
  int64_t memory = 0;  // bytes

  void operator+=(const Room& other) {
    *this = {cores + other.cores, gpus + other.gpus, memory + other.memory};
  }
  void operator-=(const Room& other) {
    *this = {cores - other.cores, gpus - other.gpus, memory - other.memory};
  }
};

// That of a node that states none. Any job's memory is less.
inline constexpr int64_t kEndlessMemory = int64_t{1} << 62;

struct Node {
  uint32_t id = 0;
  Room capacity;
  double weight = 1;
  uint32_t unit = 1;  // A job holds a multiple of so many cores: a core's threads, or a socket.
  uint32_t line = 0;  // the number of its NodeName line among those
  uint32_t leaf = 0;  // its switch
  std::optional<Measure> gpu_type;  // the commonest

  // The cores that a job holds if it uses so many.
  int64_t RoundUp(int64_t cores) const {
    return unit == 1 ? cores : std::min((cores + unit - 1) / unit * unit, capacity.cores);
  }
};

struct Switch {
  NodeBits nodes;  // all below it
  uint32_t level = 0;
  uint32_t parent = 0;  // itself for a root
};

struct PartitionRules {
  std::string name;
  NodeBits nodes;
  Amounts total{};
  double tier = 1;
  double job_factor = 1;
  double max_seconds = kNever;
  double min_nodes = 0;
  double max_nodes = kNever;
  std::string qos;
  Names allowed_qos;  // empty for all
  Names denied_qos;
  Names allowed_accounts;  // empty for all
  Names denied_accounts;
  std::optional<PreemptMode> preempt_mode;
  std::map<Measure, double> billing_weights;
  Sizing sizing;
  bool least_loaded = false;
  bool exclusive_users = false;
};

struct Layout {
  std::vector<Node> nodes;
  std::vector<uint32_t> node_of_id;
  absl::flat_hash_map<std::string, uint32_t> node_of_name;
  std::vector<Switch> switches;  // in the file's order; empty without topology/tree
  // The machine's, in its order. One more has all nodes, for the jobs that are in none of those.
  std::vector<PartitionRules> partitions;

  uint32_t size() const { return static_cast<uint32_t>(nodes.size()); }
  // `ids` is a NodeList or a NodeSet.
  template <typename Ids>
  NodeBits BitsOf(const Ids& ids) const {
    NodeBits bits(size());
    ForEachNode(ids, [&](uint32_t id) { bits.Set(node_of_id[id]); });
    return bits;
  }
  // The links between two switches, or nothing if no switch joins them.
  std::optional<uint32_t> Distance(uint32_t one, uint32_t other) const;
};

// `lines` are those from which the machine was read, or none.
absl::StatusOr<Layout> ReadLayout(const std::vector<ConfLine>& lines, const Rules& rules,
                                  const MachineInfo& machine, Unmodelled& unmodelled);

}  // namespace batchloop::slurm_model
