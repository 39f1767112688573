#include "proto/wire/parts.h"
#include "proto/wire/wire.h"

namespace batchloop {
namespace {

void PowerToWire(const PowerProfile& power, v1::NodeGroup& out) {
  for (const PowerState& state : power.states) {
    v1::PowerState& entry = *out.add_power_states();
    entry.set_role(EnumToWire(state.role));
    entry.set_flops_per_second(state.flops_per_second);
    entry.set_idle_watts(state.idle_watts);
    entry.set_least_busy_watts(state.least_busy_watts);
    entry.set_full_watts(state.full_watts);
    entry.set_going_off(state.going_off);
    entry.set_going_on(state.going_on);
  }
  out.set_initial_power_state(power.initial_state);
  out.set_off_watts(power.off_watts);
  out.set_gpu_idle_watts(power.gpu_idle_watts);
  out.set_gpu_busy_watts(power.gpu_busy_watts);
}

PowerProfile PowerFromWire(const v1::NodeGroup& group) {
  PowerProfile power{.initial_state = group.initial_power_state(),
                     .off_watts = group.off_watts(),
                     .gpu_idle_watts = group.gpu_idle_watts(),
                     .gpu_busy_watts = group.gpu_busy_watts()};
  for (const v1::PowerState& state : group.power_states()) {
    power.states.push_back({EnumFromWire<PowerRole>(state.role()), state.flops_per_second(),
                            state.idle_watts(), state.least_busy_watts(), state.full_watts(),
                            state.going_off(), state.going_on()});
  }
  return power;
}

void MachineToWire(const MachineInfo& machine, v1::Machine& out) {
  out.set_num_nodes(machine.num_nodes);
  for (const NodeGroup& group : machine.groups) {
    v1::NodeGroup& entry = *out.add_groups();
    ToWire(group.nodes.ranges(), *entry.mutable_nodes());
    entry.set_flops_per_second(group.flops_per_second);
    entry.set_cores(group.cores);
    entry.set_gpus(group.gpus);
    entry.set_burst_buffer(group.burst_buffer);
    PowerToWire(group.power, entry);
    entry.set_nodes_per_host(group.nodes_per_host);
    entry.set_memory(group.memory);
    entry.set_gpu_type(WireText(group.gpu_type));
    for (const std::string& feature : group.features) entry.add_features(WireText(feature));
    entry.set_host_gpus(group.host_gpus);
    entry.set_host_memory(group.host_memory);
  }
  for (const NodeSet& nodes : machine.switches)
    ToWire(nodes.ranges(), *out.add_switches()->mutable_nodes());
  for (const NodeSet& nodes : machine.network_groups)
    ToWire(nodes.ranges(), *out.add_network_groups()->mutable_nodes());
  out.set_ports_per_group(machine.ports_per_group);
  out.set_reconfigurable(machine.reconfigurable);
  out.set_rewiring_seconds(machine.rewiring_seconds);
  for (const TreeSwitch& one : machine.tree_switches) {
    v1::TreeSwitch& entry = *out.add_tree_switches();
    ToWire(one.nodes.ranges(), *entry.mutable_nodes());
    entry.set_trees(one.trees);
    entry.set_streaming_trees(one.streaming_trees);
  }
  ToWire(machine.file_system_capacity, *out.mutable_file_system_capacity());
  for (const Partition& partition : machine.partitions) ToWire(partition, *out.add_partitions());
}

MachineInfo MachineFromWire(const v1::Machine& machine) {
  MachineInfo info{.num_nodes = machine.num_nodes(),
                   .file_system_capacity = FromWire(machine.file_system_capacity()),
                   .ports_per_group = machine.ports_per_group(),
                   .reconfigurable = machine.reconfigurable(),
                   .rewiring_seconds = machine.rewiring_seconds()};
  for (const v1::NodeSet& nodes : machine.network_groups())
    info.network_groups.emplace_back(FromWire(nodes.nodes()));
  for (const v1::TreeSwitch& one : machine.tree_switches())
    info.tree_switches.push_back(
        {NodeSet(FromWire(one.nodes())), one.trees(), one.streaming_trees()});
  for (const v1::NodeGroup& group : machine.groups()) {
    info.groups.push_back({NodeSet(FromWire(group.nodes())),
                           group.flops_per_second(),
                           group.cores(),
                           group.gpus(),
                           group.burst_buffer(),
                           PowerFromWire(group),
                           group.nodes_per_host(),
                           group.memory(),
                           group.gpu_type(),
                           {group.features().begin(), group.features().end()},
                           group.host_gpus(),
                           group.host_memory()});
  }
  for (const v1::NodeSet& nodes : machine.switches())
    info.switches.emplace_back(FromWire(nodes.nodes()));
  for (const v1::Partition& partition : machine.partitions())
    info.partitions.push_back(FromWire(partition));
  return info;
}

void JobToWire(const LiveJob& job, v1::LiveJob& out) {
  out.set_job(Raw(job.job));
  ToWire(job.request, *out.mutable_request());
  out.set_state(EnumToWire(job.state));
  out.set_start_time(job.start_time);
  ToWire(job.nodes.ranges(), *out.mutable_nodes());
  out.set_gpus_per_node(job.gpus_per_node);
  ToWire(job.pending_nodes.ranges(), *out.mutable_pending_nodes());
  out.set_stopped(job.stopped);
  out.set_held(job.held);
  out.set_progress(job.progress);
  ToWire(job.links, *out.mutable_links());
  out.set_bandwidth_share(job.bandwidth_share);
  out.set_requested_nodes(job.requested_nodes);
  ToWire(job.runtime_arguments, *out.mutable_runtime_arguments());
  ToWire(job.shares, *out.mutable_shares());
  ToWire(job.pending_shares, *out.mutable_pending_shares());
  if (!job.eligibility.is_default()) ToWire(*job.eligibility, *out.mutable_eligibility());
}

LiveJob JobFromWire(const v1::LiveJob& job) {
  return {.job = JobIndex{job.job()},
          .request = FromWire(job.request()),
          .state = EnumFromWire<JobState>(job.state()),
          .start_time = job.start_time(),
          .nodes = FromWire(job.nodes()),
          .gpus_per_node = job.gpus_per_node(),
          .pending_nodes = FromWire(job.pending_nodes()),
          .stopped = job.stopped(),
          .requested_nodes = job.requested_nodes(),
          .runtime_arguments = FromWire(job.runtime_arguments()),
          .held = job.held(),
          .progress = job.progress(),
          .links = FromWire(job.links()),
          .bandwidth_share = job.bandwidth_share(),
          .shares = FromWire(job.shares()),
          .pending_shares = FromWire(job.pending_shares()),
          .eligibility = job.has_eligibility() ? FromWire(job.eligibility()) : Eligibility{}};
}

void SeriesToWire(const TimeSeries& series, v1::TimeSeries& out) {
  out.mutable_times()->Add(series.times.begin(), series.times.end());
  out.mutable_values()->Add(series.values.begin(), series.values.end());
  out.set_end(series.end);
  out.set_repeats(series.repeats);
  out.set_unit(WireText(series.unit));
}

TimeSeries SeriesFromWire(const v1::TimeSeries& series) {
  if (series.times().empty() || series.times_size() != series.values_size()) return {};
  return {.times = std::vector<double>(series.times().begin(), series.times().end()),
          .values = std::vector<double>(series.values().begin(), series.values().end()),
          .end = series.end(),
          .repeats = series.repeats(),
          .unit = series.unit()};
}

void GridToWire(const Grid& grid, v1::Grid& out) {
  if (!grid.carbon.empty()) SeriesToWire(grid.carbon, *out.mutable_carbon());
  if (!grid.price.empty()) SeriesToWire(grid.price, *out.mutable_price());
  if (!grid.power_cap.empty()) SeriesToWire(grid.power_cap, *out.mutable_power_cap());
  out.set_pue(grid.pue);
}

Grid GridFromWire(const v1::Grid& grid) {
  return {SeriesFromWire(grid.carbon()), SeriesFromWire(grid.price()),
          SeriesFromWire(grid.power_cap()), grid.pue()};
}

}  // namespace

void ToWire(const SimulationInfo& info, v1::SimulationInfo& out) {
  MachineToWire(info.machine, *out.mutable_machine());
  out.set_num_jobs(info.num_jobs);
  out.set_start_time(info.start_time);
  ToWire(info.subscriptions, *out.mutable_subscriptions());
  out.set_allow_oversubscription(info.allow_oversubscription);
  for (const std::string& warning : info.warnings) out.add_warnings(WireText(warning));
  for (const Outage& window : info.maintenance) {
    v1::Maintenance& entry = *out.add_maintenance();
    entry.set_start(window.start);
    entry.set_end(window.end);
    ToWire(window.nodes.ranges(), *entry.mutable_nodes());
  }
  out.set_seed(info.seed);
  out.set_workload_start(info.workload_start);
  out.set_allocates_shares(info.allocates_shares);
  out.set_slurm_conf(info.slurm_conf);
  out.set_slurm_accounts(info.slurm_accounts);
  out.set_launch_delay(info.launch_delay);
  if (info.grid != Grid{}) GridToWire(info.grid, *out.mutable_grid());
  for (const AdvanceReservation& reservation : info.reservations)
    ToWire(reservation, *out.add_reservations());
  for (const PastUsage& usage : info.past_usage) {
    v1::PastUsage& entry = *out.add_past_usage();
    entry.set_user(WireText(usage.user));
    entry.set_account(WireText(usage.account));
    entry.set_cpu_seconds(usage.cpu_seconds);
    entry.set_age(usage.age);
  }
}

SimulationInfo FromWire(const v1::SimulationInfo& info) {
  SimulationInfo read{.machine = MachineFromWire(info.machine()),
                      .num_jobs = info.num_jobs(),
                      .start_time = info.start_time(),
                      .subscriptions = FromWire(info.subscriptions()),
                      .allow_oversubscription = info.allow_oversubscription(),
                      .warnings = {info.warnings().begin(), info.warnings().end()},
                      .seed = info.seed(),
                      .workload_start = info.workload_start(),
                      .allocates_shares = info.allocates_shares()};
  read.slurm_conf = info.slurm_conf();
  read.slurm_accounts = info.slurm_accounts();
  read.launch_delay = info.launch_delay();
  if (info.has_grid()) read.grid = GridFromWire(info.grid());
  for (const v1::Reservation& reservation : info.reservations())
    read.reservations.push_back(FromWire(reservation));
  for (const v1::PastUsage& usage : info.past_usage())
    read.past_usage.push_back({usage.user(), usage.account(), usage.cpu_seconds(), usage.age()});
  for (const v1::Maintenance& window : info.maintenance())
    read.maintenance.push_back({OutageKind::kMaintenance, window.start(), window.end(),
                                NodeSet(FromWire(window.nodes()))});
  return read;
}

void ToWire(const SimulationState& state, v1::GetStateResponse& out) {
  out.set_time(state.time);
  out.set_status(EnumToWire(state.status));
  ToWire(state.counts, *out.mutable_counts());
  for (const LiveJob& job : state.jobs) JobToWire(job, *out.add_jobs());
  ToWire(state.free_nodes.ranges(), *out.mutable_free_nodes());
  ToWire(state.subscriptions, *out.mutable_subscriptions());
  ToWire(state.down_nodes.ranges(), *out.mutable_down_nodes());
  ToWire(state.drained_nodes.ranges(), *out.mutable_drained_nodes());
  ToWire(state.gone_nodes.ranges(), *out.mutable_gone_nodes());
  for (const PowerChanged& part : state.power_states) ToWire(part, *out.add_power_states());
  ToWire(state.free_trees, *out.mutable_free_trees());
  ToWire(state.link_shares, *out.mutable_throttle());
  for (const AdvanceReservation& one : state.reservations) ToWire(one, *out.add_reservations());
  if (state.energy_joules) out.set_energy_joules(*state.energy_joules);
}

SimulationState FromWire(const v1::GetStateResponse& state) {
  SimulationState read{.time = state.time(),
                       .status = EnumFromWire<RunStatus>(state.status()),
                       .counts = FromWire(state.counts()),
                       .free_nodes = NodeSet(FromWire(state.free_nodes())),
                       .subscriptions = FromWire(state.subscriptions()),
                       .down_nodes = NodeSet(FromWire(state.down_nodes())),
                       .drained_nodes = NodeSet(FromWire(state.drained_nodes())),
                       .free_trees = FromWire(state.free_trees()),
                       .link_shares = FromWire(state.throttle()),
                       .gone_nodes = NodeSet(FromWire(state.gone_nodes()))};
  for (const v1::PowerChanged& part : state.power_states())
    read.power_states.push_back(FromWire(part));
  if (state.has_energy_joules()) read.energy_joules = state.energy_joules();
  for (const v1::LiveJob& job : state.jobs()) read.jobs.push_back(JobFromWire(job));
  for (const v1::Reservation& one : state.reservations())
    read.reservations.push_back(FromWire(one));
  return read;
}

}  // namespace batchloop
