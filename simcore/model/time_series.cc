#include "simcore/model/time_series.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace batchloop {

namespace {

// One step of a series, in one of its repetitions.
class SeriesCursor {
 public:
  SeriesCursor(const TimeSeries& series, double time) : series_(series) {
    if (series.repeats) {
      period_ = series.end - series.times.front();
      round_ = std::floor((time - series.times.front()) / period_);
      if (StartOf(series.times.front()) > time) --round_;  // The division has rounded up.
    }
    // Comparing as step_end() does keeps the two from rounding differently.
    const auto next = std::ranges::upper_bound(series.times, time, {},
                                               [this](double start) { return StartOf(start); });
    index_ = next == series.times.begin() ? 0 : next - series.times.begin() - 1;
    if (series.repeats && step_end() <= time) Advance();
  }

  double value() const { return series_.values[index_]; }
  double step_end() const {
    if (index_ + 1 < series_.times.size()) return StartOf(series_.times[index_ + 1]);
    return series_.repeats ? series_.times.front() + (round_ + 1) * period_ : kNever;
  }
  void Advance() {
    if (++index_ < series_.times.size()) return;
    index_ = 0;
    ++round_;
  }

 private:
  double StartOf(double time) const { return time + round_ * period_; }

  const TimeSeries& series_;
  double period_ = 0;
  double round_ = 0;
  size_t index_ = 0;
};

// The span is at most one repetition long, so it meets no step more than twice.
double IntegralBySteps(const TimeSeries& series, double from, double to) {
  double sum = 0;
  SeriesCursor step(series, from);
  for (size_t i = 0; from < to && i <= series.times.size() + 1; ++i, step.Advance()) {
    const double until = std::min(step.step_end(), to);
    if (until > from) sum += step.value() * (until - from);
    from = std::max(from, until);
  }
  return sum;
}

}  // namespace

double TimeSeries::At(double time) const { return SeriesCursor(*this, time).value(); }

double TimeSeries::NextChange(double time) const { return SeriesCursor(*this, time).step_end(); }

double TimeSeries::Integral(double from, double to) const {
  const double period = end - times.front();
  if (!repeats || to - from <= period) return IntegralBySteps(*this, from, to);
  const double rounds = std::floor((to - from) / period);
  return rounds * IntegralBySteps(*this, times.front(), end) +
         IntegralBySteps(*this, from + rounds * period, to);
}

double TimeSeries::Mean(double from, double to) const {
  const SeriesCursor step(*this, from);
  return to <= step.step_end() ? step.value() : Integral(from, to) / (to - from);
}

}  // namespace batchloop
