#pragma once

#include <tuple>

#include "simcore/local/loaded_scenario.h"
#include "simcore/model/speed_table.h"
#include "simcore/model/trace.h"

namespace batchloop {

// Which field of stored/scenario.proto holds each member of the model's structs.
template <typename Struct>
struct StoredMembers;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and names.

// Lists the fields in the order of the struct's members, so a new member fails to build until it is
// listed here. A name that begins with `unstored_` has no field.
#define STORED_MEMBERS(Struct, ...)                              \
  template <>                                                    \
  struct StoredMembers<Struct> {                                 \
    static constexpr const char* kFields = AS_TEXT(__VA_ARGS__); \
    static auto Of(auto& whole) {                                \
      auto& [__VA_ARGS__] = whole;                               \
      return std::tie(__VA_ARGS__);                              \
    }                                                            \
  }
#define AS_TEXT(...) #__VA_ARGS__
#define COMMA_AND_NAME(Type, name, ...) , name

// Pairs the named fields with some of the members of `it`, a struct of options. A new option needs
// no field here: the simulation's folder also keeps the v1.Scenario that it was created with, and
// ReadScenario starts from that. An option needs one only if a reader or a transform changes it.
#define STORED_OPTIONS(Struct, fields, ...)                    \
  template <>                                                  \
  struct StoredMembers<Struct> {                               \
    static constexpr const char* kFields = fields;             \
    static auto Of(auto& it) { return std::tie(__VA_ARGS__); } \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The members that the message stored.Settings gathers from two structs, which may be const.
template <typename SettingsType, typename Extras>
struct SettingsMessage {
  SettingsType& settings;
  Extras& elastisim;
};

template <typename SettingsType, typename Extras>
struct StoredMembers<SettingsMessage<SettingsType, Extras>> {
  static constexpr const char* kFields =
      "subscriptions, clip_evolving_requests, kill_grace_seconds, outputs, sensing_interval, "
      "scheduler_url, allow_oversubscription, usage_interval, start_at_zero, "
      "scheduler_maps_storage, link_shares";
  static auto Of(const SettingsMessage<SettingsType, Extras>& message) {
    // A new member of either struct fails to build here. The limits are those of the server that
    // loads the scenario, and the members from there up to `grid` are in stored.Scenario.
    auto& [options, limits, outages, outage_series, slurm_accounts, reservations, warm_start,
           speedup_tables, application_checkpoint_every, inputs, grid, subscriptions,
           clip_evolving_requests, kill_grace_seconds] = message.settings;
    auto& [files, scheduler_url] = message.elastisim;
    return std::tie(subscriptions, clip_evolving_requests, kill_grace_seconds, files,
                    files.sensing_interval, scheduler_url, options.allow_oversubscription,
                    options.sample_every, options.start_at_zero, options.scheduler_maps_storage,
                    options.throttle);
  }
};

// Its message is stored.Scenario.
STORED_OPTIONS(Settings,
               "engine, runtime_arguments, round_arguments, failures, outages, outage_series, "
               "slurm_accounts, reservations, warm_start, speedup_tables, "
               "application_checkpoint_every, inputs, grid",
               it.options.engine, it.options.runtime_arguments, it.options.round_arguments,
               it.options.failures, it.outages, it.outage_series, it.slurm_accounts,
               it.reservations, it.warm_start, it.speedup_tables, it.application_checkpoint_every,
               it.inputs, it.grid);
STORED_OPTIONS(FailureOptions, "outages, mtbf, mttr, max_requeues, checkpoint_every", it.outages,
               it.mtbf, it.mttr, it.max_requeues, it.checkpoint_every);
STORED_OPTIONS(MachineOptions, "cores, gpus, allocate", it.cores, it.gpus, it.allocate);
STORED_OPTIONS(WorkloadOptions,
               "columns, generator, generated_jobs, from, to, from_date, to_date, load_factor, "
               "moldable, malleable, evolving, exact_estimates, communication, ring_traffic",
               it.columns, it.generate, it.jobs, it.from_seconds, it.to_seconds, it.from_date,
               it.to_date, it.load, it.moldable, it.malleable, it.evolving, it.estimates,
               it.communication, it.traffic);

STORED_MEMBERS(Subscriptions, submissions, job_ends, resizes, scheduling_points, interval,
               min_interval, file_system_load, next_event_time, power_draw);
// Its message is stored.ElastiSimOutputs, but the interval is in stored.Settings.
STORED_MEMBERS(ElastiSimFiles, job_statistics, node_utilization, cpu_utilization, gpu_utilization,
               network_activity, pfs_utilization, task_times, unstored_sensing_interval);
STORED_MEMBERS(LinkShares, shares);
STORED_MEMBERS(Outage, kind, start, end, nodes);
STORED_MEMBERS(OutageSeries, first, every, until);
STORED_MEMBERS(NodeRange, begin, end);
STORED_MEMBERS(NodeShare, cores, gpus, memory);
STORED_MEMBERS(ShareRun, nodes, share);
STORED_MEMBERS(AdvanceReservation, name, start, end, nodes, shares, user, account, users, accounts,
               flags);
STORED_MEMBERS(WarmStart, time, queue_counts, past_usage);
STORED_MEMBERS(PastUsage, user, account, cpu_seconds, age);
STORED_MEMBERS(Grid, carbon, price, power_cap, pue);
STORED_MEMBERS(TimeSeries, times, values, end, repeats, unit);
STORED_MEMBERS(EarlierStart, time, nodes, shares, gpus_per_node);

STORED_MEMBERS(MachineSpec, platform, flat_nodes);
STORED_MEMBERS(PlatformSpec, file, xml, source_lines, trace_files, first_trace, simgrid_settings,
               tcp_window_bytes, clusters, gateways, text_order, pfs_read_links, pfs_write_links,
               topology, inventory);
STORED_MEMBERS(Inventory, kinds, names, partitions, switches, down, drained, slurm_conf);
STORED_MEMBERS(NodeKind, nodes, cores, flops, memory_bytes, memory, gpus, gpu_type, gpu_flops,
               features, watts);
STORED_MEMBERS(NodeWatts, idle, busy, off, gpu_idle, gpu_busy);
STORED_MEMBERS(Partition, name, nodes, is_default, exclusive, max_seconds, max_nodes,
               default_memory_per_core, default_memory_per_node, default_seconds,
               default_memory_per_gpu);
STORED_MEMBERS(SwitchSpec, nodes, parent);
STORED_MEMBERS(ClusterSpec, zone, hosts_per_switch, sender_period, receives_by_switch, switch_width,
               group_width);
STORED_MEMBERS(Topology, kind, nodes, cores, gpus, flops, memory, host_bandwidth, host_latency,
               read_bandwidth, write_bandwidth, call_overhead, nodes_per_switch, nodes_per_group,
               link_bandwidth, link_latency, uplinks, oversubscription, group_oversubscription,
               core_switches, offload, ports_per_group, non_minimal, rewiring_delay);
STORED_MEMBERS(MemorySpec, sockets, socket_bandwidths, core_bandwidth);
STORED_MEMBERS(OffloadSpec, trees, streaming_trees, small_bytes, overhead, streaming_overhead,
               combine_time, in_node_time, efficiency);

// Its message is stored.Workload.
STORED_MEMBERS(WorkloadHeader, file, skipped, machine_size, counts_cpus, has_one_cpu_per_node,
               calendar, logged, measured);
STORED_MEMBERS(TimeSpan, start, end);
STORED_MEMBERS(InputDigest, path, bytes, sha256);
STORED_MEMBERS(Calendar, unix_start, zone);
STORED_MEMBERS(SkippedRows, reason, count, first_line);
STORED_MEMBERS(Job, request, application, run_time, formula_arguments, position, busy, ending,
               size_unit, at_start, think_seconds, recorded_wait, overrun_limit, recorded_hosts,
               recorded_gpus, cancel_after, earlier_start, hidden);
STORED_MEMBERS(HiddenTraits, arguments, speedup, resize_cost, resize_state, progress_per_iteration);
STORED_MEMBERS(SpeedupCurve, points);
STORED_MEMBERS(SpeedupPoint, nodes, speedup);
STORED_MEMBERS(JobRequest, id, type, submit_time, walltime, nodes, gpus_per_node, arguments,
               text_arguments, attributes,
               preferred_nodes BATCHLOOP_SCHEDULER_FIELDS(COMMA_AND_NAME), resources, speedup,
               resize_seconds);
STORED_MEMBERS(ResourceRequest, num_cores, cores_per_node, num_gpus, num_hosts, memory_per_node,
               memory_per_core, gpu_type, features, qos, exclusive, spreads);
STORED_MEMBERS(CountRange, min, max);
STORED_MEMBERS(Named<double>::value_type, name, value);
STORED_MEMBERS(Named<std::string>::value_type, name, value);
STORED_MEMBERS(Named<Formula>::value_type, name, value);

// The traits follow from the rest, and only `batchloop workload` uses the JSON.
STORED_MEMBERS(Application, on_init, on_reconfiguration, on_expansion, phases, ranks,
               preferred_nodes, max_nodes, unstored_traits, unstored_json, trace, speed_table);
STORED_MEMBERS(SpeedTable, origin, rows, batch_is_per_gpu, iterations, point_every,
               restart_seconds);
STORED_MEMBERS(Measurement, gpu_type, shape, batch_size, seconds);
STORED_MEMBERS(RunShape, nodes, gpus, placement);
STORED_MEMBERS(Trace, actions, ranks_per_node, nodes_of_ranks, algorithms);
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
STORED_MEMBERS(RankBehaviour, per_node, noise, delays, recorded, follows_cores);
STORED_MEMBERS(Noise, distribution, strength, seed);
STORED_MEMBERS(RankDelay, step, rank, seconds);

#undef STORED_MEMBERS
#undef STORED_OPTIONS
#undef AS_TEXT
#undef COMMA_AND_NAME

}  // namespace batchloop
