#include "simcore/local/outage_input.h"

#include <algorithm>

#include "simcore/formats/platforms/outage_reader.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status AddFailures(const Machine& machine, Inputs& inputs) {
  Scenario& scenario = inputs.scenario;
  const FailureOptions& options = scenario.options.failures;
  for (const double seconds : {options.mtbf, options.mttr, options.checkpoint_every}) {
    if (!(seconds == 0 || (seconds >= 1e-3 && seconds <= limits::kSeconds))) {
      return BadInput(
          "expected 0, or 0.001 to {} s, for failures, repairs and checkpoints, found {}",
          limits::kSeconds, seconds);
    }
  }
  if (options.mtbf > 0 && options.mtbf < machine.num_hosts()) {
    return PastLimit("with that time between the failures of each host, the machine is",
                     "one failure a second");
  }
  if (!inputs.outages) return absl::OkStatus();
  ASSIGN_OR_RETURN(scenario.outages,
                   ReadOutages(*inputs.outages, machine.num_hosts(),
                               CalendarOf(scenario.workload).value_or(Calendar{})));
  for (Outage& outage : scenario.outages) outage.nodes = machine.NodesOfHosts(outage.nodes);
  return absl::OkStatus();
}

void WarnOfIdleOutages(Inputs& inputs) {
  const std::vector<Outage>& outages = inputs.scenario.outages;
  const Workload& workload = inputs.scenario.workload;
  if (outages.empty() || workload.jobs.empty()) return;
  const double first = workload.jobs.front().request.submit_time;
  const double last = workload.jobs.back().request.submit_time;
  // Even with one job at a time, and none while nodes are out, the run is over by then.
  double latest_end = last;
  for (const Job& job : workload.jobs) {
    latest_end +=
        std::max(0.0, job.think_seconds) +
        (job.application ? std::min(job.request.walltime, kEarliestUnixTime) : job.run_time);
  }
  size_t missed = 0;
  const Outage* far_off = nullptr;
  for (const Outage& outage : outages) {
    const bool misses = outage.end <= first || outage.start > latest_end;
    missed += misses ? 1 : 0;
    if (!misses) latest_end += outage.end - outage.start;
    // A span that is cut from a log misses some of its outages, but not by years.
    if (misses && std::max(first - outage.end, outage.start - last) > kEarliestUnixTime)
      far_off = &outage;
  }
  if (missed < outages.size() && far_off == nullptr) return;
  const Outage& example = far_off != nullptr ? *far_off : outages.front();
  const std::optional<Calendar> calendar = CalendarOf(workload);
  inputs.warnings.push_back(
      fmt::format("{}: {} ends before the first submission or begins after the run, such as the "
                  "one at {}; jobs are submitted from {} to {}{}",
                  inputs.outages->name, missed == outages.size() ? "every outage" : "an outage",
                  DescribeTime(example.start, calendar), DescribeTime(first, calendar),
                  DescribeTime(last, calendar), calendar ? "" : ", on a clock that has no dates"));
}

}  // namespace batchloop
