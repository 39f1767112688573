#include "simcore/results/grid_table.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "simcore/results/csv_file.h"

namespace batchloop {

namespace {

constexpr const char* kGridSeriesFile = "grid_series.csv";
// Past this many, a row has the mean of several steps.
constexpr int kMostGridRows = 100'000;

// When a series that does not repeat begins or ends, its cells change too.
double NextRowOf(const TimeSeries& series, double time) {
  if (series.empty()) return kNever;
  if (!series.repeats && time < series.times.front()) return series.times.front();
  const double next = series.NextChange(time);
  return !series.repeats && time < series.end ? std::min(next, series.end) : next;
}

}  // namespace

absl::Status WriteGridSeries(const RunRecord& run, ResultSink& sink) {
  const Grid& grid = run.scenario.grid;
  const std::array all = {&grid.carbon, &grid.price, &grid.power_cap};
  if (std::ranges::all_of(all, &TimeSeries::empty)) return absl::OkStatus();
  CsvFile file(sink, kGridSeriesFile);
  file.Cell("time,grams_per_kwh,price_per_kwh,power_cap_watts").EndRow();
  const double last = run.InputTime(run.now);
  double time = run.InputTime(0);
  for (int rows_left = kMostGridRows; rows_left > 0 && time < last; --rows_left) {
    double next = last;
    for (const TimeSeries* series : all) next = std::min(next, NextRowOf(*series, time));
    // Half of the rows may go to steps of any length, so a few short ones stay as they are.
    if (rows_left <= kMostGridRows / 2) next = std::max(next, time + (last - time) / rows_left);
    file.Number(time);
    for (const TimeSeries* series : all) {
      const bool is_known = !series->empty() && series->Covers(time) && series->Covers(next);
      const double mean = is_known ? series->Mean(time, next) : kNever;
      file.NumberIf(std::isfinite(mean), mean);
    }
    file.EndRow();
    time = next;
  }
  return file.Finish();
}

}  // namespace batchloop
