#include "simcore/scheduling/power_plan.h"

#include <algorithm>

#include "simcore/model/instants.h"

namespace batchloop {

namespace {

// Jobs that add up to just the cap must fit, however their sum is rounded.
constexpr double kCapSlack = 1 + 1e-10;
// A search gives up here. Only a cap that repeats, and a job planned for years, take it so far.
constexpr size_t kMostPlanSteps = 100'000;
// A job waits for a gap in a daily cap over a week, and not until the end of the cap's table.
constexpr int kMostFallsToWaitFor = 8;
// When a job that has outlasted its plan is taken to end.
constexpr double kOverdueSeconds = 1;

}  // namespace

PowerPlan::PowerPlan(TimeSeries cap, double base_watts, double lead_seconds)
    : cap_(std::move(cap)),
      base_watts_(base_watts),
      lead_seconds_(lead_seconds),
      period_(cap_.repeats ? cap_.end - cap_.times.front() : kNever),
      least_room_(std::ranges::min(cap_.values) * kCapSlack - base_watts),
      highest_on_(cap_.values) {
  for (size_t i = highest_on_.size() - 1; i > 0; --i)
    highest_on_[i - 1] = std::max(highest_on_[i - 1], highest_on_[i]);
}

void PowerPlan::AdvanceTo(double now) {
  now_ = now;
  promises_.clear();
  steps_.clear();
}

void PowerPlan::Count(JobIndex job, double watts, double end) {
  Forget(job);
  ends_[job] = end;
  by_end_[{end, job}] = watts;
  watts_ += watts;
}

void PowerPlan::Forget(JobIndex job) {
  steps_.clear();
  std::erase_if(promises_, [job](const Booking& promise) { return promise.job == job; });
  const auto entry = ends_.extract(job);
  if (!entry) return;
  watts_ -= by_end_.extract({entry.mapped(), job}).mapped();
  if (ends_.empty()) watts_ = 0;
}

double PowerPlan::WattsOf(JobIndex job) const {
  const auto end = ends_.find(job);
  return end != ends_.end() ? by_end_.at({end->second, job}) : 0;
}

void PowerPlan::Promise(JobIndex job, double watts, double start, double seconds) {
  promises_.push_back({job, watts, start, start + seconds + lead_seconds_});
  steps_.clear();
}

const double* PowerPlan::PromisedStartOrNull(JobIndex job) const {
  const auto promise = std::ranges::find(promises_, job, &Booking::job);
  return promise != promises_.end() ? &promise->start : nullptr;
}

double PowerPlan::RoomAloneAt(double time) const {
  return cap_.At(time + kInstantSeconds) * kCapSlack - base_watts_;
}

double PowerPlan::NextCapStep(double time) const { return cap_.NextChange(time + kInstantSeconds); }

double PowerPlan::NextDecision() const {
  // A decision for a fall must have taken effect by then, but a rise can only be used once it has
  // come.
  const double next = NextCapStep(now_);
  if (lead_seconds_ == 0) return next;
  return std::min(next, NextCapStep(now_ + lead_seconds_ + 2 * kInstantSeconds) - lead_seconds_);
}

void PowerPlan::AddStep(double time, double running_watts) const {
  double room = RoomAloneAt(time) - running_watts;
  for (const Booking& promise : promises_) {
    if (!ComesBefore(time, promise.start) && ComesBefore(time, promise.end)) room -= promise.watts;
  }
  steps_.push_back({time, running_watts, room,
                    steps_.empty() ? room : std::min(room, steps_.back().least_room)});
}

bool PowerPlan::Reach(size_t step) const {
  if (steps_.empty()) AddStep(now_, watts_);
  while (steps_.size() <= step) {
    const double last = steps_.back().time;
    double time = NextCapStep(last);
    for (const Booking& promise : promises_) {
      for (const double edge : {promise.start, promise.end}) {
        if (ComesBefore(last, edge)) time = std::min(time, edge);
      }
    }
    auto ending = steps_.size() == 1
                      ? by_end_.begin()
                      : by_end_.upper_bound({last + kInstantSeconds, JobIndex{UINT32_MAX}});
    if (ending != by_end_.end()) {
      const double end = ending->first.first;
      time = std::min(time, ComesBefore(now_, end) ? end : now_ + kOverdueSeconds);
    }
    if (time == kNever) return false;
    double watts = steps_.back().running_watts;
    for (; ending != by_end_.end() && ending->first.first <= time + kInstantSeconds; ++ending)
      watts -= ending->second;
    AddStep(time, ending == by_end_.end() ? 0 : watts);
  }
  return true;
}

double PowerPlan::RoomUntil(double end) const {
  // Once the last promised job has started the load only falls, so one more period shows all.
  double last_start = now_;
  for (const Booking& promise : promises_) {
    if (promise.start != kNever) last_start = std::max(last_start, promise.start);
  }
  const double until = std::min(end + lead_seconds_, last_start + period_);
  // A job that starts now and takes no time must still be seen to meet a fall at its start.
  const auto is_within = [&](const Step& step) {
    return ComesBefore(step.time, until) || !ComesBefore(now_ + lead_seconds_, step.time);
  };
  Reach(0);
  while (is_within(steps_.back()) && steps_.size() < kMostPlanSteps && Reach(steps_.size())) {
  }
  return std::prev(std::ranges::partition_point(steps_, is_within))->least_room;
}

double PowerPlan::RoomAtStartsBefore(double end) const {
  double room = RoomNow();
  for (const Booking& promise : promises_) {
    // A job without an end might keep the watts for ever that the promised one waits for.
    if (promise.start == kNever && end == kNever) return 0;
    if (!ComesBefore(promise.start, end)) continue;
    const auto is_before = [&](const Step& step) { return ComesBefore(step.time, promise.start); };
    while (is_before(steps_.back()) && Reach(steps_.size())) {
    }
    const auto step = std::ranges::partition_point(steps_, is_before);
    if (step != steps_.end()) room = std::min(room, step->room);
  }
  return room;
}

double PowerPlan::FirstFit(double watts, double seconds, double from) const {
  if (from == kNever) return kNever;
  // From this time on, only the cap changes.
  const auto endless = by_end_.lower_bound({kNever, JobIndex{0}});
  double settled = std::max(from, endless != by_end_.begin() ? std::prev(endless)->first.first : 0);
  for (const Booking& promise : promises_) {
    for (const double edge : {promise.start, promise.end}) {
      if (edge != kNever) settled = std::max(settled, edge);
    }
  }
  const double most = MostRoomEver();
  double start = kNever;
  for (size_t i = 0; i < kMostPlanSteps && Reach(i); ++i) {
    const double next = Reach(i + 1) ? steps_[i + 1].time : kNever;
    const Step& step = steps_[i];
    if (!ComesBefore(from, next)) continue;
    if (step.room < watts) {
      start = kNever;
      if (step.time > settled + period_ ||
          (step.time > settled && step.running_watts + watts > most))
        break;
      continue;
    }
    start = std::min(start, std::max(step.time, from));
    const double end =
        std::min(start + seconds + lead_seconds_, std::max(start, settled) + period_);
    if (!ComesBefore(next, end)) return start;
  }
  return kNever;
}

double PowerPlan::FirstFitAlone(double watts, double seconds) const {
  if (watts <= least_room_) return now_;
  double start = kNever;
  int falls = 0;
  for (double time = now_; time != kNever && time <= now_ + 2 * period_;) {
    const double next = NextCapStep(time);
    const bool fits = RoomAloneAt(time) >= watts;
    if (!fits && start != kNever && ++falls == kMostFallsToWaitFor) break;
    start = fits ? std::min(start, time) : kNever;
    if (start != kNever && !ComesBefore(next, start + seconds + lead_seconds_)) return start;
    time = next;
  }
  return kNever;
}

double PowerPlan::MostRoomEver() const {
  const auto next = std::ranges::upper_bound(cap_.times, now_ + kInstantSeconds);
  const size_t step =
      cap_.repeats || next == cap_.times.begin() ? 0 : next - cap_.times.begin() - 1;
  return highest_on_[step] * kCapSlack - base_watts_;
}

}  // namespace batchloop
