#include "simcore/results/measurement_window.h"

#include <algorithm>

namespace batchloop {

namespace {

TimeSpan SpanOfRun(const RunRecord& run) {
  const History& history = run.history;
  if (history.jobs.empty()) return {0, 0};
  // After a warm start, the first submission lies before the run.
  const double first = std::max(0.0, run.SubmissionOf(history.jobs.front()));
  double last = first;
  for (const Period& period : history.periods) last = std::max(last, std::min(period.end, run.now));
  for (const SuspendedSpan& span : history.suspensions)
    last = std::max(last, std::min(span.end, run.now));
  return {first, last};
}

}  // namespace

bool MeasurementWindow::leads() const {
  constexpr double kClearlyShorter = 0.9;
  return source == "given" || span.seconds() < kClearlyShorter * run.seconds();
}

MeasurementWindow WindowOf(const RunRecord& run) {
  const TimeSpan whole = SpanOfRun(run);
  const auto on_clock = [&run](const TimeSpan& span) {
    return TimeSpan{span.start - run.history.origin, span.end - run.history.origin};
  };
  const Workload& workload = run.scenario.workload;
  TimeSpan logged{0, 0};
  if (workload.logged && !whole.empty()) {
    // An episode has only some of the log's jobs.
    logged =
        on_clock(*workload.logged)
            .Within({whole.start, std::min(whole.end, run.SubmissionOf(run.history.jobs.back()))});
  }
  if (workload.measured) {
    // An end that the user leaves open is the log's. A given one holds even if the machine is idle
    // by then, so that two runs are measured over the same time.
    const TimeSpan given = on_clock(*workload.measured);
    const TimeSpan open = logged.Within(given).empty() ? whole : logged;
    const double start = given.start == -kNever ? open.start : std::max(given.start, whole.start);
    const double end = given.end == kNever ? open.end : given.end;
    const bool is_over = run.history.jobs.size() == run.history.num_jobs &&
                         std::ranges::all_of(run.history.jobs, &JobRecord::ended);
    return {whole, {start, std::max(start, is_over ? end : std::min(end, run.now))}, "given"};
  }
  if (logged.empty()) return {whole, whole, "run"};
  return {whole, logged, "log"};
}

}  // namespace batchloop
