#pragma once

#include <tuple>

#include "simcore/local/loaded_scenario.h"

namespace batchloop {

// Which field of stored/scenario.proto holds each member of the model's structs.
template <typename Struct>
struct StoredMembers;

// Lists the fields in the order of the struct's members, so a new member fails to build until it is
// listed here. A name that begins with `unstored_` has no field.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and names.
#define STORED_MEMBERS(Struct, ...)                      \
  template <>                                            \
  struct StoredMembers<Struct> {                         \
    static constexpr const char* kFields = #__VA_ARGS__; \
    static auto Of(auto& whole) {                        \
      auto& [__VA_ARGS__] = whole;                       \
      return std::tie(__VA_ARGS__);                      \
    }                                                    \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The workload goes in parts of its own, and the limits are those of the server that loads it.
STORED_MEMBERS(Scenario, unstored_workload, settings, engine, runtime_arguments, round_arguments,
               unstored_limits, failures, outages);
STORED_MEMBERS(Settings, subscriptions, allow_oversubscription, clip_evolving_requests,
               kill_grace_seconds, sensing_interval, usage_interval, outputs, scheduler_url,
               start_at_zero, scheduler_maps_storage, link_shares);
STORED_MEMBERS(Subscriptions, submissions, job_ends, resizes, scheduling_points, interval,
               min_interval, file_system_load, next_event_time);
STORED_MEMBERS(ElastiSimOutputs, job_statistics, node_utilization, cpu_utilization, gpu_utilization,
               network_activity, pfs_utilization, task_times);
STORED_MEMBERS(LinkShares, shares);
STORED_MEMBERS(FailureOptions, outages, mtbf, mttr, max_requeues, checkpoint_every);
STORED_MEMBERS(Outage, kind, start, end, nodes);
STORED_MEMBERS(NodeRange, begin, end);
STORED_MEMBERS(WorkloadOptions, columns, generator, generated_jobs, from, to, from_date, to_date,
               load_factor, moldable, malleable, evolving, exact_estimates, communication,
               ring_traffic);

STORED_MEMBERS(MachineSpec, platform, flat_nodes, options);
STORED_MEMBERS(MachineOptions, cores, gpus, by_core);
STORED_MEMBERS(PlatformSpec, file, xml, source_lines, trace_files, first_trace, simgrid_settings,
               tcp_window_bytes, clusters, gateways, text_order, pfs_read_links, pfs_write_links,
               topology);
STORED_MEMBERS(ClusterSpec, zone, hosts_per_switch, sender_period, receives_by_switch, switch_width,
               group_width);
STORED_MEMBERS(Topology, kind, nodes, cores, gpus, flops, memory, host_bandwidth, host_latency,
               read_bandwidth, write_bandwidth, call_overhead, nodes_per_switch, nodes_per_group,
               link_bandwidth, link_latency, uplinks, oversubscription, group_oversubscription,
               core_switches, offload, ports_per_group, non_minimal, rewiring_delay);
STORED_MEMBERS(MemorySpec, sockets, socket_bandwidths, core_bandwidth);
STORED_MEMBERS(OffloadSpec, trees, streaming_trees, small_bytes, overhead, streaming_overhead,
               combine_time, in_node_time, efficiency);

STORED_MEMBERS(Workload, file, unstored_jobs, skipped, machine_size, counts_cpus,
               has_one_cpu_per_node, calendar);
STORED_MEMBERS(Calendar, unix_start, zone);
STORED_MEMBERS(SkippedRows, reason, count, first_line);
STORED_MEMBERS(Job, request, application, run_time, formula_arguments, position, busy, ending,
               size_unit, think_seconds, recorded_wait, overrun_limit, recorded_hosts,
               recorded_gpus);
STORED_MEMBERS(JobRequest, id, type, submit_time, walltime, nodes, gpus_per_node, arguments,
               text_arguments, attributes, preferred_nodes, estimate, priority, user, account,
               partition, dependencies, bandwidth_share);
STORED_MEMBERS(CountRange, min, max);
STORED_MEMBERS(Named<double>::value_type, name, value);
STORED_MEMBERS(Named<std::string>::value_type, name, value);
STORED_MEMBERS(Named<Formula>::value_type, name, value);

// The traits follow from the rest, and only `batchloop workload` uses the JSON.
STORED_MEMBERS(Application, on_init, on_reconfiguration, on_expansion, phases, ranks,
               preferred_nodes, max_nodes, unstored_traits, unstored_json);
STORED_MEMBERS(Phase, origin, iterations, scheduling_point, barrier, evolving_request, tasks,
               checkpoint);
STORED_MEMBERS(Task, name, origin, iterations, synchronized, body);
STORED_MEMBERS(Amount, spread, total, per_rank);
STORED_MEMBERS(Traffic, pattern, bytes, matrix, to_self);
STORED_MEMBERS(DelayTask, busy, seconds);
STORED_MEMBERS(ComputeTask, on_gpus, coupled, flops, traffic, memory_bytes);
STORED_MEMBERS(IoTask, storage, direction, async, bytes);
STORED_MEMBERS(TransferTask, storage, destination, read_bytes, write_bytes);
STORED_MEMBERS(CollectiveTask, operation, algorithm, bytes);
STORED_MEMBERS(ExchangeTask, bytes, distances, dimensions, shape, periodic, protocol,
               waits_for_each);
STORED_MEMBERS(SequenceTask, tasks);
STORED_MEMBERS(RankBehaviour, per_node, noise, delays, recorded);
STORED_MEMBERS(Noise, distribution, strength, seed);
STORED_MEMBERS(RankDelay, step, rank, seconds);

#undef STORED_MEMBERS

}  // namespace batchloop
