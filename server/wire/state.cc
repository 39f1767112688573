#include "server/wire/parts.h"
#include "server/wire/wire.h"

namespace batchloop {
namespace {

void MachineToWire(const MachineInfo& machine, v1::Machine& out) {
  out.set_num_nodes(machine.num_nodes);
  for (const NodeGroup& group : machine.groups) {
    v1::NodeGroup& entry = *out.add_groups();
    ToWire(group.nodes.ranges(), *entry.mutable_nodes());
    entry.set_flops_per_second(group.flops_per_second);
    entry.set_cores(group.cores);
    entry.set_gpus(group.gpus);
    entry.set_burst_buffer(group.burst_buffer);
  }
  ToWire(machine.file_system_capacity, *out.mutable_file_system_capacity());
}

MachineInfo MachineFromWire(const v1::Machine& machine) {
  MachineInfo info{.num_nodes = machine.num_nodes(),
                   .file_system_capacity = FromWire(machine.file_system_capacity())};
  for (const v1::NodeGroup& group : machine.groups()) {
    info.groups.push_back({NodeSet(FromWire(group.nodes())), group.flops_per_second(),
                           group.cores(), group.gpus(), group.burst_buffer()});
  }
  return info;
}

void JobToWire(const LiveJob& job, v1::LiveJob& out) {
  out.set_job(Raw(job.job));
  ToWire(job.request, *out.mutable_request());
  out.set_state(EnumToWire<v1::JobState>(job.state));
  out.set_start_time(job.start_time);
  ToWire(job.nodes.ranges(), *out.mutable_nodes());
  out.set_gpus_per_node(job.gpus_per_node);
  ToWire(job.pending_nodes.ranges(), *out.mutable_pending_nodes());
  out.set_stopped(job.stopped);
  out.set_requested_nodes(job.requested_nodes);
  ToWire(job.runtime_arguments, *out.mutable_runtime_arguments());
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
          .runtime_arguments = FromWire(job.runtime_arguments())};
}

}  // namespace

void ToWire(const SimulationInfo& info, v1::SimulationInfo& out) {
  MachineToWire(info.machine, *out.mutable_machine());
  out.set_num_jobs(info.num_jobs);
  out.set_start_time(info.start_time);
  ToWire(info.subscriptions, *out.mutable_subscriptions());
  out.set_allow_oversubscription(info.allow_oversubscription);
  for (const std::string& warning : info.warnings) out.add_warnings(WireText(warning));
}

SimulationInfo FromWire(const v1::SimulationInfo& info) {
  return {.machine = MachineFromWire(info.machine()),
          .num_jobs = info.num_jobs(),
          .start_time = info.start_time(),
          .subscriptions = FromWire(info.subscriptions()),
          .allow_oversubscription = info.allow_oversubscription(),
          .warnings = {info.warnings().begin(), info.warnings().end()}};
}

void ToWire(const SimulationState& state, v1::GetStateResponse& out) {
  out.set_time(state.time);
  out.set_status(EnumToWire<v1::RunStatus>(state.status));
  ToWire(state.counts, *out.mutable_counts());
  for (const LiveJob& job : state.jobs) JobToWire(job, *out.add_jobs());
  ToWire(state.free_nodes.ranges(), *out.mutable_free_nodes());
  ToWire(state.subscriptions, *out.mutable_subscriptions());
}

SimulationState FromWire(const v1::GetStateResponse& state) {
  SimulationState read{.time = state.time(),
                       .status = EnumFromWire<RunStatus>(state.status()),
                       .counts = FromWire(state.counts()),
                       .free_nodes = NodeSet(FromWire(state.free_nodes())),
                       .subscriptions = FromWire(state.subscriptions())};
  for (const v1::LiveJob& job : state.jobs()) read.jobs.push_back(JobFromWire(job));
  return read;
}

}  // namespace batchloop
