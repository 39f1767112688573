#include "simcore/batch/sampler.h"

#include <algorithm>
#include <span>

#include "simcore/base/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

std::vector<ValueRun> RunsOf(const std::vector<double>& values) {
  std::vector<ValueRun> runs;
  for (const double value : values) {
    if (runs.empty() || runs.back().value != value) runs.push_back({0, value});
    ++runs.back().nodes;
  }
  return runs;
}

void AddLoad(const BatchState& state, std::span<const JobIndex> jobs, double time, Load& load) {
  load.busy_cores.resize(state.machine->num_nodes());
  if (time < 0) return;
  state.runtime.engine->AddLoad(time, load);
  for (const JobIndex job : jobs) {
    if (const auto& execution = state.jobs.AttemptOf(job).execution) execution->AddLoad(time, load);
  }
  for (const auto& [id, pipe] : load.fat_pipes) {
    AddLinkLoad(pipe.first->role, pipe.first->bytes_per_second, pipe.second, load.network,
                load.file_system);
  }
}

Sample Measure(const BatchState& state, std::span<const JobIndex> jobs, double time) {
  Load load{.busy_gpus = std::vector<double>(state.machine->num_nodes())};
  AddLoad(state, jobs, time, load);
  // A killed job's turns on a node's GPUs stay booked, while the next job has its share of them.
  for (const NodeGroup& group : state.machine->info().groups) {
    ForEachNode(group.nodes, [&](uint32_t node) {
      load.busy_gpus[node] = std::min<double>(load.busy_gpus[node], group.gpus);
    });
  }
  return {RunsOf(load.busy_cores), RunsOf(load.busy_gpus), load.network, load.file_system};
}

}  // namespace

absl::Status Sampler::SampleUntil(double end, double watts, BatchState& state) {
  const Recording& recording = state.recorder.recording();
  if (recording.node_sample_interval > 0)
    RETURN_IF_ERROR(SampleNodes(end, recording.node_sample_interval, state));
  return SampleUsage(end, recording.usage_interval, watts, state);
}

absl::Status Sampler::SampleNodes(double end, double interval, BatchState& state) {
  const auto next_time = [&] {
    return static_cast<double>(node_samples_taken_) * interval - state.origin();
  };
  if (next_time() >= end) return absl::OkStatus();
  if ((state.origin() + end) / interval > static_cast<double>(limits::kSamples)) {
    return PastLimit(fmt::format("sensing_interval: one sample every {} s up to time {} is",
                                 interval, state.origin() + end),
                     "{} samples", limits::kSamples);
  }
  const std::vector<JobIndex> jobs = state.jobs.Active();
  for (bool first = true; next_time() < end; ++node_samples_taken_, first = false) {
    const bool still_idle = !first && (jobs.empty() || next_time() < 0);
    if (still_idle) {
      state.recorder.RepeatSample();
    } else {
      state.recorder.AddSample(Measure(state, jobs, next_time()));
    }
  }
  return absl::OkStatus();
}

absl::Status Sampler::SampleUsage(double end, double interval, double watts, BatchState& state) {
  const auto next_time = [&] { return static_cast<double>(usage_taken_) * interval; };
  if (next_time() >= end) return absl::OkStatus();
  if (end / interval > static_cast<double>(limits::kSamples)) {
    return PastLimit(
        fmt::format("--sample-every: one sample every {} s for {} s is", interval, end),
        "{} samples", limits::kSamples);
  }
  std::vector<JobIndex> jobs = state.jobs.Active();
  std::erase_if(jobs, [&state](JobIndex job) {
    const auto& execution = state.jobs.AttemptOf(job).execution;
    return !execution || execution->ConstantCpuLoad();
  });
  for (; next_time() < end; ++usage_taken_) {
    load_ = {.busy_cores = std::move(load_.busy_cores)};
    if (!jobs.empty()) AddLoad(state, jobs, next_time(), load_);
    state.recorder.AddUsage({load_.network, load_.file_system, watts});
  }
  return absl::OkStatus();
}

}  // namespace batchloop
