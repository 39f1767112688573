#include "simcore/slurm_model/usage.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "simcore/formats/text/calendar.h"

namespace batchloop::slurm_model {

namespace {

// The last midnight at which the period has begun anew, in UTC. Slurm's week begins on Sunday.
double StartOfPeriod(ResetPeriod period, double unix_time) {
  namespace chrono = std::chrono;
  constexpr double kLastDay = 1e6;
  chrono::sys_days day{
      chrono::days(static_cast<int>(std::min(kLastDay, unix_time / kSecondsInADay)))};
  const chrono::year_month_day date(day);
  const unsigned month = static_cast<unsigned>(date.month());
  if (period == ResetPeriod::kWeekly) day -= chrono::weekday(day) - chrono::Sunday;
  if (period == ResetPeriod::kMonthly) day = date.year() / date.month() / 1;
  if (period == ResetPeriod::kQuarterly)
    day = date.year() / chrono::month(month - (month - 1) % 3) / 1;
  if (period == ResetPeriod::kYearly) day = date.year() / chrono::January / 1;
  return static_cast<double>(day.time_since_epoch().count()) * kSecondsInADay;
}

}  // namespace

UsageClock::UsageClock(const PriorityRules& rules, double boot)
    : rules_(rules),
      boot_(boot),
      left_after_period_(LeftAfter(rules.period)),
      now_(boot),
      calculated_at_(boot) {}

double UsageClock::LeftAfter(double seconds) const {
  return rules_.half_life > 0 ? std::exp2(-seconds / rules_.half_life) : 1;
}

double UsageClock::CalculationBefore(double time) const {
  return boot_ + std::floor((time - boot_) / rules_.period) * rules_.period;
}

void UsageClock::AdvanceTo(double now) {
  now_ = now;
  if (now < next_calculation()) return;
  calculated_at_ = CalculationBefore(now);
  if (rules_.reset == ResetPeriod::kNone) return;
  const double offset = boot_ < kEarliestUnixTime ? kMadeUpEpoch : 0;
  const double midnight = StartOfPeriod(rules_.reset, calculated_at_ + offset) - offset;
  if (midnight > boot_ + rules_.period) reset_at_ = midnight;
}

void UsageClock::Settle(Counter& counter) const {
  if (counter.settled_at == now_) return;
  if (counter.settled_at < calculated_at_ && counter.settled_at < reset_at_ + rules_.period &&
      CalculationBefore(counter.settled_at) < reset_at_) {
    counter.used = counter.recent = {};
    counter.settled_at = std::min(reset_at_, std::nextafter(calculated_at_, -kNever));
  }
  if (counter.settled_at < calculated_at_) {
    const double first = CalculationBefore(counter.settled_at) + rules_.period;
    const double later = (calculated_at_ - first) / rules_.period;
    const double left = counter.decays ? left_after_period_ : 1;
    const double left_of_first = later == 0 ? 1 : std::pow(left, later);
    const double sum_of_later = left == 1 ? later : left * (1 - left_of_first) / (1 - left);
    for (size_t measure = 0; measure < kNumMeasures; ++measure) {
      const double rate = counter.rate[measure];
      const double at_first =
          counter.used[measure] + counter.recent[measure] + rate * (first - counter.settled_at);
      counter.used[measure] = at_first * left * left_of_first + rate * rules_.period * sum_of_later;
    }
    counter.recent = {};
    counter.settled_at = calculated_at_;
  }
  for (size_t measure = 0; measure < kNumMeasures; ++measure)
    counter.recent[measure] += counter.rate[measure] * (now_ - counter.settled_at);
  counter.settled_at = now_;
}

}  // namespace batchloop::slurm_model
