#include "simcore/local/run_alone.h"

#include <fmt/ranges.h>

#include "simcore/batch/batch_system.h"
#include "simcore/engine/fast/fast_engine.h"
#include "simcore/model/job_rules.h"
#include "simcore/model/measured_job.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr uint64_t kMaxInstants = 20'000'000;  // of one job

// For the job whose submission `reply` ends with. Nothing if too few nodes suit it.
std::optional<StartJob> StartAlone(const Machine& machine, const StepReply& reply, uint32_t size) {
  const auto& [job, request, held, eligibility, running] =
      std::get<JobSubmitted>(reply.events.back().what);
  const NodeSet all(NodeRange{0, machine.num_nodes()});
  StartJob start{job, (eligibility ? eligibility->nodes : all).Lowest(size)};
  if (start.nodes.size() < request->nodes.min) return std::nullopt;
  if (!eligibility || eligibility->whole_nodes) return start;
  start.shares = eligibility->shares;
  // Those are for its least size. A flexible job has the same share of each node.
  if (start.nodes.size() > request->nodes.min)
    start.shares = {{static_cast<uint32_t>(start.nodes.size()), start.shares.front().share}};
  return start;
}

// kNever if the machine cannot run it.
absl::StatusOr<double> SecondsAlone(const std::shared_ptr<const Machine>& machine,
                                    const ScenarioSpec& options, const Job& job, uint32_t size) {
  const auto scenario = std::make_shared<Scenario>();
  scenario->options.throttle = options.throttle;
  scenario->options.machine.allocate = options.machine.allocate;
  Job& copy = scenario->workload.jobs.emplace_back(job);
  copy.cancel_after = kNever;
  copy.think_seconds = -1;
  copy.at_start = AtStart::kNotSubmitted;
  JobRequest& request = copy.request;
  request.type = JobType::kRigid;
  request.submit_time = 0;
  request.dependencies.clear();
  BatchSystem alone(scenario, scenario->workload.jobs, machine,
                    std::make_unique<FastEngine>(machine), 0, Recording{}, nullptr);
  alone.DivertRankStepsTo([](std::span<const RankStep> /*unwanted*/) { return absl::OkStatus(); });
  uint64_t instants = 0;
  const auto too_long = [&instants] { return ++instants > kMaxInstants; };
  StepReply reply;
  RETURN_IF_ERROR(alone.Begin({}, kNever));
  RETURN_IF_ERROR(alone.Continue({too_long}, reply).status());
  const std::optional<StartJob> start = StartAlone(*machine, reply, size);
  if (!start) return kNever;
  std::vector<Decision> decisions;
  for (const NodeGroup& group : machine->info().groups) {
    if (const std::optional<uint32_t> state = group.power.WorkingState())
      decisions.emplace_back(SetPowerState{group.nodes.Lowest(UINT32_MAX), *state});
  }
  decisions.emplace_back(*start);
  RETURN_IF_ERROR(alone.Begin(decisions, kNever));
  while (true) {
    ASSIGN_OR_RETURN(const bool ended, alone.Continue({too_long}, reply));
    if (!ended) return PastLimit("its run alone is", "{} events", kMaxInstants);
    if (reply.status == RunStatus::kStalled) return kNever;
    if (reply.status == RunStatus::kFinished)
      return reply.time - alone.history().jobs.front().start;
    RETURN_IF_ERROR(alone.Begin({}, kNever));
  }
}

absl::StatusOr<double> LongestSecondsAlone(const std::shared_ptr<const Machine>& machine,
                                           const ScenarioSpec& options, const Job& job) {
  if (!job.application) return job.run_time;
  // Its least size need not be its slowest, since measured times can rise.
  if (SpeedTableOrNull(job) != nullptr) return MeasuredJob(job, machine->info()).SlowestSeconds();
  return SecondsAlone(machine, options, job, job.request.nodes.min);
}

// All of a job, besides its application, that its time alone depends on.
std::string DescribeWork(const Job& job) {
  const JobRequest& request = job.request;
  const ResourceRequest& asked = *request.resources;
  std::string text =
      fmt::format("{} {} {}",
                  std::tuple(request.nodes.min, request.nodes.max, request.preferred_nodes,
                             request.gpus_per_node.min, request.gpus_per_node.max, request.walltime,
                             request.bandwidth_share, request.partition),
                  std::tuple(asked.num_cores, asked.cores_per_node.min, asked.cores_per_node.max,
                             asked.num_gpus, asked.memory_per_node, asked.memory_per_core,
                             asked.gpu_type, asked.features, asked.exclusive),
                  std::tie(request.arguments, request.text_arguments, job.hidden->arguments));
  for (const auto& [nodes, speedup] : job.hidden->speedup->points)
    text += fmt::format(" {}:{}", nodes, speedup);
  return text;
}

}  // namespace

double TimesAlone::Of(const Job& job) {
  if (!job.application || job.run_time > 0) return job.run_time;
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = known_.try_emplace({job.application, DescribeWork(job)});
  if (!is_new) return entry->second;
  const JobRequest& request = job.request;
  const auto seconds_on = [&](uint32_t size) {
    return SecondsAlone(machine_, options_, job, size).value_or(kNever);
  };
  entry->second = seconds_on(UsualSizeOf(request));
  // Against its least size alone, a job that is always kept small would never seem slowed.
  if (request.preferred_nodes == 0 && request.nodes.max > request.nodes.min)
    entry->second = std::min(entry->second, seconds_on(request.nodes.max));
  return entry->second;
}

absl::Status AddExactEstimates(const std::shared_ptr<const Machine>& machine,
                               const ScenarioSpec& options, Workload& workload) {
  for (Job& job : workload.jobs) {
    if (job.request.ExpectedSeconds() != kNever) continue;
    const absl::StatusOr<double> seconds = LongestSecondsAlone(machine, options, job);
    if (!seconds.ok())
      return WithContext(fmt::format("{}: the estimate of job {}", workload.file, job.request.id),
                         seconds.status());
    job.request.estimate = *seconds;
  }
  return absl::OkStatus();
}

}  // namespace batchloop
