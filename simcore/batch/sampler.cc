#include "simcore/batch/sampler.h"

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

void AddLoad(const Sampler::Subject& subject, std::span<const JobIndex> jobs, double time,
             Load& load, std::vector<double>& busy_gpus) {
  load.busy_cores.resize(subject.machine.num_nodes());
  busy_gpus.resize(subject.machine.num_nodes());
  if (time < 0) return;
  subject.engine.AddLoad(load);
  subject.memory.AddLoad(time, load);
  subject.gpu_queues.AddBusyGpus(time, busy_gpus);
  for (const JobIndex job : jobs) {
    if (const auto& run = subject.jobs[job].run) run->AddLoad(time, load, busy_gpus);
  }
  for (const auto& [id, pipe] : load.fat_pipes) {
    AddLinkLoad(pipe.first->role, pipe.first->bytes_per_second, pipe.second, load.network,
                load.file_system);
  }
}

Sample Measure(const Sampler::Subject& subject, std::span<const JobIndex> jobs, double time) {
  Load load;
  std::vector<double> busy_gpus;
  AddLoad(subject, jobs, time, load, busy_gpus);
  return {RunsOf(load.busy_cores), RunsOf(busy_gpus), load.network, load.file_system};
}

}  // namespace

absl::Status Sampler::SampleUntil(double end, double interval, const Subject& subject,
                                  History& history) {
  const auto next_time = [&] { return static_cast<double>(taken_) * interval - history.origin; };
  if (next_time() >= end) return absl::OkStatus();
  if ((history.origin + end) / interval > static_cast<double>(limits::kSamples)) {
    return PastLimit(fmt::format("sensing_interval: one sample every {} s up to time {} is",
                                 interval, history.origin + end),
                     "{} samples", limits::kSamples);
  }
  const std::vector<JobIndex> jobs = subject.jobs.Indices();
  for (bool first = true; next_time() < end; ++taken_, first = false) {
    const bool still_idle = !first && (jobs.empty() || next_time() < 0);
    if (!still_idle) {
      Sample sample = Measure(subject, jobs, next_time());
      if (history.samples.empty() || history.samples.back().sample != sample) {
        history.samples.push_back({std::move(sample), 0});
      }
    }
    ++history.samples.back().repeats;
  }
  return absl::OkStatus();
}

absl::Status Sampler::SampleUsageUntil(double end, double interval, double watts,
                                       const Subject& subject, History& history) {
  const auto next_time = [&] { return static_cast<double>(usage_taken_) * interval; };
  if (next_time() >= end) return absl::OkStatus();
  if (end / interval > static_cast<double>(limits::kSamples)) {
    return PastLimit(
        fmt::format("--sample-every: one sample every {} s for {} s is", interval, end),
        "{} samples", limits::kSamples);
  }
  std::vector<JobIndex> jobs = subject.jobs.Indices();
  std::erase_if(jobs, [&subject](JobIndex job) { return !subject.jobs[job].run; });
  for (; next_time() < end; ++usage_taken_) {
    load_ = {.busy_cores = std::move(load_.busy_cores)};
    if (!jobs.empty()) AddLoad(subject, jobs, next_time(), load_, busy_gpus_);
    const Usage usage{load_.network, load_.file_system, watts};
    if (history.usage.empty() || history.usage.back().usage != usage)
      history.usage.push_back({usage});
    ++history.usage.back().repeats;
  }
  return absl::OkStatus();
}

}  // namespace batchloop
