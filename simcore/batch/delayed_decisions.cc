#include "simcore/batch/delayed_decisions.h"

#include <algorithm>

namespace batchloop {

namespace {

bool ConcernsEndedJob(const Decision& decision, const BatchState& state) {
  return std::visit(
      [&state](const auto& kind) {
        if constexpr (requires { kind.job; }) {
          return state.jobs.StateOf(kind.job) == JobState::kEnded;
        }
        return false;
      },
      decision);
}

// A time that has passed in the meantime means now.
void CatchUp(Decision& decision, double now) {
  if (auto* wake = std::get_if<WakeAt>(&decision)) wake->time = std::max(wake->time, now);
  if (auto* submit = std::get_if<SubmitJob>(&decision)) {
    submit->request.submit_time = std::max(submit->request.submit_time, now);
  }
}

}  // namespace

std::vector<Decision> DelayedDecisions::TakeGroup(const BatchState& state, const JobMaker& make_job,
                                                  Verdict& verdict) {
  std::vector<Decision> group;
  std::vector<uint32_t> places;
  due_ = kNever;
  for (; next_ < decisions_.size() && due_ == kNever; ++next_) {
    Decision& decision = decisions_[next_];
    if (const auto* delay = std::get_if<TakeTime>(&decision)) {
      if (delay->seconds > 0) due_ = state.now() + delay->seconds;
    } else if (ConcernsEndedJob(decision, state)) {
      lapsed_.push_back(next_);
    } else {
      CatchUp(decision, state.input_time());
      group.push_back(std::move(decision));
      places.push_back(next_);
    }
  }
  while (!(verdict = CheckDecisions(state, group, make_job)).status.ok()) {
    const auto refused = static_cast<ptrdiff_t>(verdict.refused);
    lapsed_.push_back(places[verdict.refused]);
    group.erase(group.begin() + refused);
    places.erase(places.begin() + refused);
  }
  return group;
}

std::vector<uint32_t> DelayedDecisions::Lapsed() const {
  std::vector<uint32_t> places = lapsed_;
  std::sort(places.begin(), places.end());
  return places;
}

}  // namespace batchloop
