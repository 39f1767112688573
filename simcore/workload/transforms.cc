#include "simcore/workload/transforms.h"

#include <algorithm>
#include <cmath>

#include "simcore/base/random.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/model/quantities.h"
#include "simcore/model/share.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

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

// An end that the user has left open stays infinite.
absl::Status SetMeasuredSpan(const WorkloadOptions& options, Workload& workload) {
  const bool has_start = options.measure_from > 0 || !options.measure_from_date.empty();
  if (!has_start && options.measure_to == kNever && options.measure_to_date.empty())
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const double from, SinceFirst("--measure-from", options.measure_from,
                                                 options.measure_from_date, workload));
  ASSIGN_OR_RETURN(const double to, SinceFirst("--measure-to", options.measure_to,
                                               options.measure_to_date, workload));
  const double first = workload.jobs.front().request.submit_time;
  workload.measured = {has_start ? first + from : -kNever, first + to};
  return absl::OkStatus();
}

absl::Status ExpectMeasuredJobs(const Workload& workload) {
  if (!workload.measured) return absl::OkStatus();
  const auto is_measured = [span = *workload.measured](const Job& job) {
    return job.at_start != AtStart::kAfterWindow && span.Contains(job.request.submit_time);
  };
  if (std::ranges::any_of(workload.jobs, is_measured)) return absl::OkStatus();
  const std::optional<Calendar> calendar = CalendarOf(workload);
  return BadInput(
      "{}: no job of the run is submitted between --measure-from and --measure-to, which count as "
      "--from and --to do; they come from {} to {}",
      workload.file, DescribeTime(workload.jobs.front().request.submit_time, calendar),
      DescribeTime(workload.jobs.back().request.submit_time, calendar));
}

}  // namespace

absl::Status CheckOptions(const WorkloadOptions& options) {
  if (!(options.from_seconds >= 0 && options.to_seconds > options.from_seconds))
    return BadInput("expected 0 <= from < to, found {} and {}", options.from_seconds,
                    options.to_seconds);
  if ((options.from_seconds > 0 && !options.from_date.empty()) ||
      (options.to_seconds != kNever && !options.to_date.empty()))
    return BadInput("expected a time or a date for each of from and to, not both");
  if (!(options.measure_from >= 0 && options.measure_to > options.measure_from))
    return BadInput("expected 0 <= measure-from < measure-to, found {} and {}",
                    options.measure_from, options.measure_to);
  if ((options.measure_from > 0 && !options.measure_from_date.empty()) ||
      (options.measure_to != kNever && !options.measure_to_date.empty()))
    return BadInput("expected a time or a date for each of measure-from and measure-to, not both");
  if (!(options.load >= 1e-6 && options.load <= 1e6))
    return BadInput("expected a load factor from 1e-6 to 1e6, found {}", options.load);
  if (!(options.jitter >= 0 && options.jitter <= limits::kSeconds))
    return BadInput("--jitter: expected a time from 0 to {} s", limits::kSeconds);
  if (!(options.communication >= 0 && options.communication <= 1))
    return BadInput("expected a share of communication from 0 to 1, found {}",
                    options.communication);
  if (!(options.speedup_noise >= 0 && options.speedup_noise <= 1))
    return BadInput("--speedup-noise: expected a share from 0 to 1");
  if (options.resize_cost != kNever &&
      !(options.resize_cost >= 0 && options.resize_cost <= limits::kSeconds))
    return BadInput("--resize-cost: expected a time from 0 to {} s", limits::kSeconds);
  if (options.resize_state != kNever &&
      !(options.resize_state >= 0 && options.resize_state <= static_cast<double>(limits::kMemory)))
    return BadInput("--resize-state: expected at most {}", DescribeMemory(limits::kMemory));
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
  RETURN_IF_ERROR(SetMeasuredSpan(options, workload));
  if (workload.logged) workload.logged = workload.logged->Within({first + from, first + to});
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
  RETURN_IF_ERROR(ExpectMeasuredJobs(workload));
  if (options.load == 1) return absl::OkStatus();
  const double start = jobs.front().request.submit_time;
  const auto scaled = [&](double time) { return start + (time - start) / options.load; };
  for (Job& job : jobs) job.request.submit_time = scaled(job.request.submit_time);
  for (std::optional<TimeSpan>* span : {&workload.logged, &workload.measured}) {
    if (*span) **span = {scaled((*span)->start), scaled((*span)->end)};
  }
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

}  // namespace batchloop
