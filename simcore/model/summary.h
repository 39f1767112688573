#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace batchloop {

inline constexpr double kShortestRunForSlowdown = 10;

// The rows of a log that were left out for one reason.
struct SkippedRows {
  std::string reason;
  uint64_t count = 0;
  uint64_t first_line = 0;  // 0 in a format without lines

  bool operator==(const SkippedRows&) const = default;
};

// The figures of summary.json; docs/results.md defines them.
struct Summary {
  uint64_t jobs = 0;
  uint64_t completed = 0;
  uint64_t killed = 0;
  uint64_t rejected = 0;
  uint64_t failed = 0;
  uint64_t unfinished = 0;
  uint64_t skipped = 0;
  std::vector<SkippedRows> skipped_rows;
  double makespan = 0;
  double mean_waiting_time = 0;
  double mean_turnaround_time = 0;
  double mean_bounded_slowdown = 0;
  double utilization = 0;
  uint64_t reconfigurations = 0;
  uint64_t requeues = 0;
  // With power data.
  std::optional<double> energy_joules;
  std::optional<double> idle_energy_joules;
  std::optional<double> peak_watts;
  // With the time series or the factor for cooling that each needs.
  std::optional<double> carbon_grams;
  std::optional<double> idle_carbon_grams;
  std::optional<double> energy_cost;
  std::optional<double> idle_energy_cost;
  std::optional<double> facility_energy_joules;
  std::optional<double> seconds_past_series;
  // If the log has them.
  std::optional<double> mean_recorded_waiting_time;
  uint64_t offloaded_operations = 0;
  uint64_t offload_fallbacks = 0;
  uint64_t rewirings = 0;
  // If any job has communicated.
  std::optional<double> mean_communication_time;
  std::optional<double> mean_communication_slowdown;
  // On a generated dragonfly, and on a reconfigurable one.
  std::optional<double> global_link_utilization;
  std::optional<double> mean_stranded_nodes;
  // Each only if the machine has that resource, and jobs name resources or share nodes.
  std::optional<double> core_utilization;
  std::optional<double> memory_utilization;
  std::optional<double> gpu_utilization;
  uint64_t suspensions = 0;
  // If any job can be resized: the largest fixed cost of one resize, the seconds that jobs have
  // lost to resizing, and that loss as a part of all the node time that jobs have held.
  std::optional<double> resize_cost;
  std::optional<double> resize_time;
  std::optional<double> resize_share;
  // Percentiles, and the longest wait.
  std::optional<double> p50_waiting_time;
  std::optional<double> p90_waiting_time;
  std::optional<double> p95_waiting_time;
  std::optional<double> p99_waiting_time;
  std::optional<double> max_waiting_time;
  std::optional<double> p95_turnaround_time;
  std::optional<double> p95_bounded_slowdown;
  // With two users or more: Jain's index of their mean bounded slowdowns, which is 1 if all are
  // equal.
  std::optional<double> user_fairness;
  // The utilization by work that was kept, and the node time of the work that was lost.
  std::optional<double> useful_utilization;
  std::optional<double> lost_node_seconds;
  // During the window of measurement.
  std::optional<double> window_utilization;
  std::optional<double> window_useful_utilization;
  std::optional<double> window_core_utilization;
  std::optional<double> window_memory_utilization;
  std::optional<double> window_gpu_utilization;
  // With the option `power_cap`: for how long the machine has drawn more, and the most by which.
  std::optional<double> seconds_over_power_cap;
  std::optional<double> watts_over_power_cap;

  bool operator==(const Summary&) const = default;
};

// By their names in summary.json and in the protocol.
inline constexpr std::pair<const char*, std::optional<double> Summary::*> kOptionalFigures[] = {
    {"mean_recorded_waiting_time", &Summary::mean_recorded_waiting_time},
    {"energy_joules", &Summary::energy_joules},
    {"idle_energy_joules", &Summary::idle_energy_joules},
    {"peak_watts", &Summary::peak_watts},
    {"carbon_grams", &Summary::carbon_grams},
    {"idle_carbon_grams", &Summary::idle_carbon_grams},
    {"energy_cost", &Summary::energy_cost},
    {"idle_energy_cost", &Summary::idle_energy_cost},
    {"facility_energy_joules", &Summary::facility_energy_joules},
    {"seconds_past_series", &Summary::seconds_past_series},
    {"mean_communication_time", &Summary::mean_communication_time},
    {"mean_communication_slowdown", &Summary::mean_communication_slowdown},
    {"global_link_utilization", &Summary::global_link_utilization},
    {"mean_stranded_nodes", &Summary::mean_stranded_nodes},
    {"core_utilization", &Summary::core_utilization},
    {"memory_utilization", &Summary::memory_utilization},
    {"gpu_utilization", &Summary::gpu_utilization},
    {"seconds_over_power_cap", &Summary::seconds_over_power_cap},
    {"watts_over_power_cap", &Summary::watts_over_power_cap},
    {"resize_cost", &Summary::resize_cost},
    {"resize_time", &Summary::resize_time},
    {"resize_share", &Summary::resize_share},
    {"p50_waiting_time", &Summary::p50_waiting_time},
    {"p90_waiting_time", &Summary::p90_waiting_time},
    {"p95_waiting_time", &Summary::p95_waiting_time},
    {"p99_waiting_time", &Summary::p99_waiting_time},
    {"max_waiting_time", &Summary::max_waiting_time},
    {"p95_turnaround_time", &Summary::p95_turnaround_time},
    {"p95_bounded_slowdown", &Summary::p95_bounded_slowdown},
    {"user_fairness", &Summary::user_fairness},
    {"useful_utilization", &Summary::useful_utilization},
    {"lost_node_seconds", &Summary::lost_node_seconds},
    {"window_utilization", &Summary::window_utilization},
    {"window_useful_utilization", &Summary::window_useful_utilization},
    {"window_core_utilization", &Summary::window_core_utilization},
    {"window_memory_utilization", &Summary::window_memory_utilization},
    {"window_gpu_utilization", &Summary::window_gpu_utilization}};

}  // namespace batchloop
