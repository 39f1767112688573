// The methods of ApplicationRun that tell how far it has come.
#include "simcore/execution/application_run.h"

namespace batchloop {

Position ApplicationRun::Reached(double now) const {
  if (stopped() || cursors_.empty()) return position_;
  Position reached = ReachedBy(0, now);
  for (uint32_t cohort = 1; cohort < cursors_.size(); ++cohort)
    reached = std::min(reached, ReachedBy(cohort, now));
  return reached;
}

Position ApplicationRun::ReachedBy(uint32_t cohort, double now) const {
  const Cursor& cursor = cursors_[cohort];
  for (const Loop& loop : program_->loops) {
    if (!loop.is_phase || cursor.at > loop.end) continue;
    if (cursor.at <= loop.begin) return {loop.phase, loop.first};
    const Frame& frame = cursor.frames.front();
    if (cursor.skips_to == 0 || &LoopAt(cursor) != &loop) return {loop.phase, frame.iteration};
    return {loop.phase, IterationReached(cohort, now)};
  }
  return {static_cast<uint32_t>(phase_counts_.size()), 0};
}

Position ApplicationRun::NextToBegin(uint32_t cohort, double now) const {
  const Cursor& cursor = cursors_[cohort];
  const auto is_inside = [&cursor](const Loop& loop) {
    return loop.is_phase && cursor.at <= loop.end &&
           (cursor.at > loop.body || (cursor.at == loop.body && cursor.skips_to != 0));
  };
  Position next = ReachedBy(cohort, now);
  if (std::any_of(program_->loops.begin(), program_->loops.end(), is_inside)) ++next.iteration;
  return next;
}

uint64_t ApplicationRun::IterationReached(uint32_t cohort, double now) const {
  const Cursor& cursor = cursors_[cohort];
  const Loop& loop = LoopAt(cursor);
  const Frame& frame = cursor.frames.back();
  if (loop.PeriodOf(cohort) == 0) return frame.iteration;
  // The quotient may be off by one either way.
  auto done = static_cast<uint64_t>((now - frame.anchor) / loop.PeriodOf(cohort)) + 1;
  for (int tries = 0; tries < 2 && done > 0 && loop.Boundary(cohort, frame.anchor, done) > now;
       ++tries)
    --done;
  return std::clamp(frame.anchor_iteration + done, frame.iteration, cursor.skips_to - 1);
}

void ApplicationRun::CountUse(uint32_t cohort, TeamId team, uint32_t use, uint64_t times) {
  if (use != kNoUse && cohort == program_->placement->team(team).cohorts.front())
    use_counts_[use] += static_cast<double>(times);
}

NetworkUse ApplicationRun::network_use() const {
  NetworkUse total = other_use_;
  for (size_t use = 0; use < use_counts_.size(); ++use) {
    if (use_counts_[use] > 0) total.Add(program_->uses[use], use_counts_[use]);
  }
  return total;
}

double ApplicationRun::ProgressAt(Position position) const {
  double all = 0;
  auto done = static_cast<double>(position.iteration);
  for (size_t phase = 0; phase < phase_counts_.size(); ++phase) {
    all += static_cast<double>(phase_counts_[phase]);
    if (phase < position.phase) done += static_cast<double>(phase_counts_[phase]);
  }
  return all > 0 ? std::min(1.0, done / all) : 0;
}

}  // namespace batchloop
