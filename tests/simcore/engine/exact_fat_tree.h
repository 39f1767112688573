#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/simcore/engine/exact_solver.h"

namespace batchloop::exact {

// Turns jobs on a generated fat tree into activities, by the manual and without the product's code.
// It knows file tasks with the pattern all_ranks, and traffic, alone or coupled to uniform flops.
// Nodes and latencies are the default ones.
class FatTree {
 public:
  explicit FatTree(const nlohmann::json& machine)
      : capacities_{{"pfs_read", machine["read_bandwidth"].get<double>()},
                    {"pfs_write", machine["write_bandwidth"].get<double>()}} {
    const uint32_t per_switch = machine["nodes_per_switch"];
    const Real per_node = kHostBandwidth / machine["oversubscription"].get<double>();
    levels_ = {{1, kHostBandwidth}, {per_switch, per_switch * per_node}};
    if (const uint32_t per_pod = machine.value("nodes_per_group", 0); per_pod > 0)
      levels_.push_back({per_pod, per_pod * per_node / machine.value("group_oversubscription", 1)});
  }

  // Of the resources that the jobs so far use.
  const ByResource& capacities() const { return capacities_; }

  Job JobOf(const nlohmann::json& application, const std::vector<uint32_t>& nodes) {
    Job job;
    for (const nlohmann::json& phase : application["phases"]) {
      for (int left = phase["iterations"]; left > 0; --left) {
        job.emplace_back(nodes.size());
        for (const nlohmann::json& task : phase["tasks"]) {
          if (task["type"] == "cpu") {
            job.push_back(Stage{Chain{TrafficOf(task, nodes)}});
            job.emplace_back(nodes.size());
            continue;
          }
          for (size_t rank = 0; rank < nodes.size(); ++rank)
            job.back()[rank].push_back(FileAccessOf(task, nodes[rank], nodes.size()));
        }
      }
    }
    return job;
  }

 private:
  static constexpr Real kHostBandwidth = 12.5e9;
  static constexpr Real kFlopsPerSecond = 1e12;
  static constexpr Real kLinkLatency = 1e-6;
  static constexpr Real kFileSystemLatency = 100e-6;

  // The links that lead up from each node, each edge switch or each pod, and down to it.
  struct Level {
    uint32_t nodes_below = 0;
    Real bandwidth = 0;
  };

  static Real PartOfBytes(const std::string& pattern, size_t from, size_t to, size_t ranks) {
    const Real n = ranks;
    if (pattern == "all_to_all") return 1 / (n * (n - 1));
    if (pattern == "gather") return to == 0 ? 1 / n : 0;
    if (pattern == "scatter") return from == 0 ? 1 / n : 0;
    const int sides = ((from + 1) % ranks == to ? 1 : 0) + ((to + 1) % ranks == from ? 1 : 0);
    return sides / (2 * n);  // of a ring
  }

  void Cross(const Level& level, const char* direction, uint32_t node, Real bytes,
             Activity& activity) {
    const bool never_full = level.bandwidth >= level.nodes_below * kHostBandwidth;
    if (level.nodes_below > 1 && never_full) return;
    const std::string link =
        fmt::format("{} {} of {} nodes", direction, node / level.nodes_below, level.nodes_below);
    capacities_[link] = level.bandwidth;
    activity.amounts[link] += bytes;
  }

  Activity FileAccessOf(const nlohmann::json& task, uint32_t node, size_t ranks) {
    const Real bytes = task["bytes"].get<Real>() / ranks;
    Activity activity{.latency = kLinkLatency + kFileSystemLatency};
    activity.amounts[task["type"].get<std::string>()] = bytes;
    for (const Level& level : levels_)
      Cross(level, task["type"] == "pfs_write" ? "up" : "down", node, bytes, activity);
    return activity;
  }

  Activity TrafficOf(const nlohmann::json& task, const std::vector<uint32_t>& nodes) {
    Activity activity;
    // No other activity uses these CPUs, so they only bound the rate.
    if (task.contains("flops")) activity.bound = kFlopsPerSecond / task["flops"].get<Real>();
    for (size_t from = 0; from < nodes.size(); ++from) {
      for (size_t to = 0; to < nodes.size(); ++to) {
        const Real bytes = task["bytes"].get<Real>() *
                           PartOfBytes(task["communication_pattern"], from, to, nodes.size());
        Real latency = 0;
        for (const Level& level : levels_) {
          if (bytes == 0 || nodes[from] / level.nodes_below == nodes[to] / level.nodes_below) break;
          Cross(level, "up", nodes[from], bytes, activity);
          Cross(level, "down", nodes[to], bytes, activity);
          latency += 2 * kLinkLatency;
        }
        activity.latency = std::max(activity.latency, latency);
      }
    }
    return activity;
  }

  ByResource capacities_;
  std::vector<Level> levels_;
};

}  // namespace batchloop::exact
