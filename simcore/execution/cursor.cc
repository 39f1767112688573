#include "simcore/execution/cursor.h"

#include <algorithm>

namespace batchloop {

Position Cursor::Reached(const Program& program, uint32_t phases, double now) const {
  for (const Loop& loop : program.loops) {
    if (!loop.is_phase || at > loop.end) continue;
    if (at <= loop.begin) return {loop.phase, loop.first};
    if (skips_to == 0 || &SkippedLoop(program) != &loop)
      return {loop.phase, frames.front().iteration};
    return {loop.phase, IterationAt(program, now)};
  }
  return {phases, 0};
}

Position Cursor::NextToBegin(const Program& program, uint32_t phases, double now) const {
  const auto is_inside = [this](const Loop& loop) {
    return loop.is_phase && at <= loop.end &&
           (at > loop.body || (at == loop.body && skips_to != 0));
  };
  Position next = Reached(program, phases, now);
  if (std::any_of(program.loops.begin(), program.loops.end(), is_inside)) ++next.iteration;
  return next;
}

uint64_t Cursor::IterationAt(const Program& program, double now) const {
  const Loop& loop = SkippedLoop(program);
  const Frame& frame = frames.back();
  if (loop.PeriodOf(cohort) == 0) return frame.iteration;
  // The quotient may be off by one either way.
  auto done = static_cast<uint64_t>((now - frame.anchor) / loop.PeriodOf(cohort)) + 1;
  for (int tries = 0; tries < 2 && done > 0 && loop.Boundary(cohort, frame.anchor, done) > now;
       ++tries)
    --done;
  return std::clamp(frame.anchor_iteration + done, frame.iteration, skips_to - 1);
}

void Cursor::Shift(const Program& program, TimeShift shift) {
  for (Frame& frame : frames) frame.anchor = shift(frame.anchor);
  for (Pending& scope : pending) scope.timers_until = shift(scope.timers_until);
  for (Timed& action : timed) {
    action.start = shift(action.start);
    action.end = shift(action.end);
  }
  passed = {shift(passed.iteration), shift(passed.checkpoint)};
  for (double& start : task_starts) start = shift(start);
  wake = skips_to != 0 ? std::max(shift.now, SkipEnd(program)) : shift(wake);
}

void Cursor::ShortenSkip(const Program& program, double now, bool including_now) {
  const Frame& frame = frames.back();
  const Loop& loop = SkippedLoop(program);
  uint64_t low = frame.iteration + 1;
  while (low < skips_to) {
    const uint64_t middle = low + (skips_to - low) / 2;
    const double boundary = loop.Boundary(cohort, frame.anchor, middle - frame.anchor_iteration);
    if (boundary > now || (including_now && boundary == now)) {
      skips_to = middle;
    } else {
      low = middle + 1;
    }
  }
}

}  // namespace batchloop
