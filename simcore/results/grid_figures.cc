#include "simcore/results/grid_figures.h"

#include <algorithm>

#include "simcore/results/table_headers.h"

namespace batchloop {

namespace {

// Of the span from `from` to `to`, on the history's clock.
double SecondsOutside(const RunRecord& run, const TimeSeries& series, double from, double to) {
  if (series.repeats) return 0;
  const double before = std::min(run.InputTime(to), series.times.front()) - run.InputTime(from);
  const double after = run.InputTime(to) - std::max(run.InputTime(from), series.end);
  return std::max(0.0, before) + std::max(0.0, after);
}

// When the meter began for this job, or for the run if it is the first.
double EarliestDraw(const RunRecord& run, const JobRecord& record) {
  return std::max(0.0, run.SubmissionOf(record));
}

}  // namespace

void AddGridFigures(const RunRecord& run, Summary& summary) {
  const Grid& grid = run.scenario.grid;
  const History& history = run.history;
  const Energy& energy = history.energy_at_last_end;
  if (grid.pue != 1) summary.facility_energy_joules = energy.joules * grid.pue;
  if (grid.carbon.empty() && grid.price.empty()) return;
  const double from = history.jobs.empty() ? 0 : EarliestDraw(run, history.jobs.front());
  double to = from;
  for (const Period& period : history.periods) to = std::max(to, std::min(period.end, run.now));
  const auto covers_run = [&](const TimeSeries& series) {
    if (series.empty()) return false;
    const double outside = SecondsOutside(run, series, from, to);
    if (outside > 0)
      summary.seconds_past_series = std::max(outside, summary.seconds_past_series.value_or(0));
    return outside == 0;
  };
  double grams_of_jobs = 0;
  double cost_of_jobs = 0;
  for (const JobRecord& record : history.jobs) {
    grams_of_jobs += record.grams;
    cost_of_jobs += record.cost;
  }
  if (covers_run(grid.carbon)) {
    summary.carbon_grams = energy.grams;
    summary.idle_carbon_grams = std::max(0.0, energy.grams - grams_of_jobs);
  }
  if (covers_run(grid.price)) {
    summary.energy_cost = energy.cost;
    summary.idle_energy_cost = energy.cost - cost_of_jobs;  // Prices can be negative.
  }
}

void WriteGridHeader(const RunRecord& run, CsvFile& file) {
  if (!run.scenario.grid.carbon.empty()) file.Cell(kJobsCarbonColumn);
  if (!run.scenario.grid.price.empty()) file.Cell(kJobsCostColumn);
}

void WriteGridCells(const RunRecord& run, const JobRecord& record, CsvFile& file) {
  const auto write = [&](const TimeSeries& series, double amount) {
    if (series.empty()) return;
    // A job that never got past its first attempts has drawn energy all the same.
    file.NumberIf((HasRun(record) || record.joules > 0) &&
                      SecondsOutside(run, series, EarliestDraw(run, record), record.end) == 0,
                  amount);
  };
  write(run.scenario.grid.carbon, record.grams);
  write(run.scenario.grid.price, record.cost);
}

}  // namespace batchloop
