#include "simcore/workload/transforms.h"

#include <algorithm>
#include <cmath>

#include "simcore/base/divide_up.h"
#include "simcore/base/random.h"
#include "simcore/formats/applications/application_reader.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/workloads/resource_pool.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// The parallel efficiency at a job's least, logged and largest size.
constexpr double kHighEfficiency = 0.95;
constexpr double kLoggedEfficiency = 0.8;
constexpr double kLowEfficiency = 0.5;
constexpr double kIterationSeconds = 60;
constexpr double kMaxIterations = 1000;

// A rigid job has no scheduling points, but its traffic should not come all at once.
constexpr double kMaxRigidIterations = 10;

// An evolving job spends its second and its last quarter at another size.
std::shared_ptr<const Application> LogApplication(bool busy, bool flexible, const char* traffic) {
  constexpr const char* kRequest =
      R"j("evolving_request": "if(floor(4 * phase_iteration / steps) % 2 == 0, logged_size, other_size)",)j";
  constexpr const char* kAmdahl =
      " * ((serial + (1 - serial) / num_nodes) / (serial + (1 - serial) / logged_size))";
  constexpr const char* kExchange =
      R"(, {{"type": "cpu", "bytes": "traffic_bytes / steps", "communication_pattern": "{}"}})";
  return ReadOwnApplication(fmt::format(R"({{"ranks_per_node": 1,
    "phases": [{{"iterations": "steps", {}
    "tasks": [{{"type": "{}", "pattern": "uniform", "delay": "seconds / steps{}"}}{}]}}]}})",
                                        flexible ? kRequest : "", busy ? "busy_wait" : "idle",
                                        flexible ? kAmdahl : "",
                                        traffic != nullptr ? fmt::format(kExchange, traffic) : ""));
}

// On a crowded network it runs longer than its user could know, so its walltime ends nothing.
void MakeCommunicate(double share, double bytes_per_second, Job& job) {
  JobRequest& request = job.request;
  const bool flexible = job.application != nullptr;
  const uint32_t size = flexible ? request.preferred_nodes : request.nodes.min;
  Override(request.arguments, {{"seconds", (1 - share) * job.run_time},
                               {"traffic_bytes", share * job.run_time * bytes_per_second * size}});
  if (!flexible)
    Override(request.arguments, {{"steps", std::clamp(std::ceil(job.run_time / kIterationSeconds),
                                                      1.0, kMaxRigidIterations)}});
  request.estimate = request.ExpectedSeconds();
  request.walltime = kNever;
}

// An application has the same share of each of its nodes, and a flexible job at each of its sizes.
void FixShare(JobRequest& request, ResourcePool& pool) {
  if (request.resources.is_default()) return;
  ResourceRequest asked = *request.resources;
  const uint32_t size = request.nodes.min;
  if (asked.num_cores > 0)
    asked.cores_per_node.min = asked.cores_per_node.max = DivideUp(asked.num_cores, size);
  // Where cores are allocated, GPUs are counted only in all.
  if (request.gpus_per_node.max > 0) asked.num_gpus = 0;
  asked.num_cores = 0;
  asked.spreads = false;
  request.resources = pool.Share(asked);
}

void MakeFlexible(JobType type, Random& random, Job& job) {
  JobRequest& request = job.request;
  const double size = request.nodes.min;
  const double serial = (1 / kLoggedEfficiency - 1) / std::max(1.0, size - 1);
  const auto size_at = [serial](double efficiency) {
    return std::min<double>(limits::kNodes, std::floor(1 + (1 / efficiency - 1) / serial + 1e-9));
  };
  request.type = type;
  request.preferred_nodes = request.nodes.min;
  request.nodes = {static_cast<uint32_t>(std::min(size, size_at(kHighEfficiency))),
                   static_cast<uint32_t>(std::max(size, size_at(kLowEfficiency)))};
  const auto other = static_cast<double>(request.nodes.min +
                                         random.Below(request.nodes.max - request.nodes.min + 1));
  Override(
      request.arguments,
      {{"seconds", job.run_time},
       {"serial", serial},
       {"logged_size", size},
       {"other_size", other},
       {"steps", std::clamp(std::ceil(job.run_time / kIterationSeconds), 1.0, kMaxIterations)}});
  // So that it is killed at no size where it was not at its own.
  const double slowdown =
      (serial + (1 - serial) / request.nodes.min) / (serial + (1 - serial) / size);
  for (double* seconds : {&request.walltime, &request.estimate})
    *seconds = std::ceil(*seconds * slowdown);
}

// As the tasks of an array are, or the parts of a heterogeneous job.
bool AreOneSubmission(const JobRequest& one, const JobRequest& other) {
  const size_t mark = one.id.find_first_of("_+");
  return one.submit_time == other.submit_time && mark != std::string::npos &&
         other.id.starts_with(std::string_view(one.id).substr(0, mark + 1));
}

// One end of the span to keep, in seconds since the first submission.
absl::StatusOr<double> SinceFirst(const char* flag, double seconds, const std::string& date,
                                  const Workload& workload) {
  if (date.empty()) return seconds;
  const std::optional<Calendar> calendar = CalendarOf(workload);
  const double first = workload.jobs.front().request.submit_time;
  if (const std::optional<double> number = ReadNumber(date)) {
    // It is a Unix time unless it lies long before the log.
    constexpr double kYear = 365 * 86400;
    const double since_first = calendar ? *number - calendar->unix_start - first : -kNever;
    return since_first > -kYear ? since_first : *number;
  }
  const absl::StatusOr<double> time = ParseDate(date, calendar);
  RETURN_IF_ERROR(WithContext(flag, time.status()));
  return *time - first;
}

}  // namespace

absl::Status CheckOptions(const WorkloadOptions& options) {
  if (!(options.from_seconds >= 0 && options.to_seconds > options.from_seconds))
    return BadInput("expected 0 <= from < to, found {} and {}", options.from_seconds,
                    options.to_seconds);
  if ((options.from_seconds > 0 && !options.from_date.empty()) ||
      (options.to_seconds != kNever && !options.to_date.empty()))
    return BadInput("expected a time or a date for each of from and to, not both");
  if (!(options.load >= 1e-6 && options.load <= 1e6))
    return BadInput("expected a load factor from 1e-6 to 1e6, found {}", options.load);
  if (!(options.jitter >= 0 && options.jitter <= limits::kSeconds))
    return BadInput("--jitter: expected a time from 0 to {} s", limits::kSeconds);
  if (!(options.communication >= 0 && options.communication <= 1))
    return BadInput("expected a share of communication from 0 to 1, found {}",
                    options.communication);
  const double shares = options.moldable + options.malleable + options.evolving;
  if (!(std::min({options.moldable, options.malleable, options.evolving}) >= 0 &&
        shares <= 1 + 1e-9)) {
    return BadInput(
        "expected shares of moldable, malleable and evolving jobs from 0 to 1, and at most 1 "
        "together");
  }
  return absl::OkStatus();
}

absl::StatusOr<double> BeginOfSpan(const WorkloadOptions& options, const Workload& workload) {
  return SinceFirst("--from", options.from_seconds, options.from_date, workload);
}

absl::Status CutAndScale(const WorkloadOptions& options, Workload& workload) {
  std::vector<Job>& jobs = workload.jobs;
  if (jobs.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const double from, BeginOfSpan(options, workload));
  ASSIGN_OR_RETURN(const double to,
                   SinceFirst("--to", options.to_seconds, options.to_date, workload));
  const std::optional<Calendar> calendar = CalendarOf(workload);
  const double first = jobs.front().request.submit_time;
  const double last = jobs.back().request.submit_time;
  // On the real machine, later jobs have overtaken those of the window that were still waiting.
  double last_start = -kNever;
  for (Job& job : options.warm ? std::span(jobs) : std::span<Job>()) {
    const double since = job.request.submit_time - first;
    if (since >= to) {
      job.at_start = AtStart::kAfterWindow;
    } else if (since >= from) {
      last_start = std::max(last_start, since + job.recorded_wait);
    }
  }
  std::erase_if(jobs, [&](const Job& job) {
    const double since = job.request.submit_time - first;
    return since < from || since >= std::max(to, last_start);
  });
  if (jobs.empty()) {
    return BadInput(
        "{}: no job is submitted from {} up to {} s after the first; they come from {} to {}",
        workload.file, from, to, DescribeTime(first, calendar), DescribeTime(last, calendar));
  }
  if (options.load == 1) return absl::OkStatus();
  const double start = jobs.front().request.submit_time;
  for (Job& job : jobs)
    job.request.submit_time = start + (job.request.submit_time - start) / options.load;
  if (jobs.back().request.submit_time <= limits::kSeconds) return absl::OkStatus();
  return PastLimit("at that load, the last submission is", "{} s", limits::kSeconds);
}

absl::Status Jitter(double seconds, uint64_t seed, Workload& workload) {
  Random random(seed, Random::Stream::kJitter);
  std::vector<std::pair<JobRequest*, size_t>> places;  // of each job in `times`
  std::vector<double> times;
  for (Job& job : workload.jobs) {
    if (job.is_there_at_start()) continue;
    if (places.empty() || !AreOneSubmission(*places.back().first, job.request))
      times.push_back(job.request.submit_time + random.Uniform(0, seconds));
    places.emplace_back(&job.request, times.size() - 1);
  }
  // The n-th of the delayed times is within `seconds` after the n-th submission, too.
  std::sort(times.begin(), times.end());
  for (const auto& [request, place] : places) request->submit_time = times[place];
  if (times.empty() || times.back() <= limits::kSeconds) return absl::OkStatus();
  return PastLimit("with that jitter, the last submission is", "{} s", limits::kSeconds);
}

void AddApplications(const WorkloadOptions& options, uint64_t seed, double bytes_per_second,
                     bool has_partitions, Workload& workload) {
  std::vector<Job*> candidates;
  for (Job& job : workload.jobs) {
    if (!job.application && job.at_start != AtStart::kRunning) candidates.push_back(&job);
  }
  const std::shared_ptr<const Application> applications[] = {LogApplication(false, true, nullptr),
                                                             LogApplication(true, true, nullptr)};
  Random random(seed, Random::Stream::kFlexibility);
  ResourcePool pool;
  size_t done = 0;
  double share_so_far = 0;
  // A larger share of malleable jobs keeps those of a smaller one.
  for (const auto& [type, share] : {std::pair{JobType::kMalleable, options.malleable},
                                    {JobType::kMoldable, options.moldable},
                                    {JobType::kEvolving, options.evolving}}) {
    share_so_far += share;
    const auto end = static_cast<size_t>(
        std::round(std::min(1.0, share_so_far) * static_cast<double>(candidates.size())));
    for (; done < end; ++done) {
      std::swap(candidates[done], candidates[done + random.Below(candidates.size() - done)]);
      Job& job = *candidates[done];
      job.application = applications[job.busy ? 1 : 0];
      if (has_partitions && job.overrun_limit < 0 && job.request.walltime != kNever)
        job.overrun_limit = job.request.walltime;
      FixShare(job.request, pool);
      MakeFlexible(type, random, job);
    }
  }
  if (options.communication == 0) return;
  std::shared_ptr<const Application> with_traffic[2][2];
  for (Job* job : candidates) {
    const bool flexible = job->application != nullptr;
    if ((flexible ? job->request.preferred_nodes : job->request.nodes.min) < 2) continue;
    if (!flexible) FixShare(job->request, pool);
    MakeCommunicate(options.communication, bytes_per_second, *job);
    auto& application = with_traffic[job->busy ? 1 : 0][flexible ? 1 : 0];
    if (!application)
      application = LogApplication(job->busy, flexible,
                                   options.traffic == AddedTraffic::kRing ? "ring" : "all_to_all");
    job->application = application;
  }
}

}  // namespace batchloop
