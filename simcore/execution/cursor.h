#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "simcore/execution/program.h"
#include "simcore/execution/timers.h"

namespace batchloop {

// When an iteration of a main phase has last ended, and one that a checkpoint follows. Until then,
// each is the start of the attempt.
struct Milestones {
  double iteration = 0;
  double checkpoint = 0;

  void Pass(double time, const Phase& phase) {
    iteration = time;
    if (phase.checkpoint) checkpoint = time;
  }
};

// Where one cohort stands in a program, and what it waits for. Each method takes that program.
struct Cursor {
  // One loop that the cohort is inside.
  struct Frame {
    uint64_t iteration = 0;
    // In a steady loop, iteration `anchor_iteration` began at `anchor`, and the rest follow from
    // it.
    double anchor = kNever;
    uint64_t anchor_iteration = 0;
  };

  // The work of one scope that has been started and has not ended.
  struct Pending {
    uint32_t activities = 0;  // that the engine times
    double timers_until = 0;  // the end of the rest
  };

  // An action that a timer times, kept so that its load can be measured, or its turn given up.
  struct Timed {
    const Action* action = nullptr;
    double start = 0;
    double end = 0;
    bool in_shared_queue = false;  // Then the engine knows its load.
  };

  uint32_t cohort = 0;
  uint32_t at = 0;       // the index of its operation
  double wake = kNever;  // the time of its timer
  bool waits_for_engine = false;
  bool may_pass_gate = true;  // No stop comes before the first iteration, or twice before one.
  uint64_t skips_to = 0;      // If not 0, it sleeps through a steady loop until this iteration.
  uint64_t skipped_tasks_recorded = 0;                    // of this skip, before a suspension
  absl::InlinedVector<Frame, 2> frames;                   // from the outermost loop inwards
  absl::InlinedVector<Pending, kAsyncScope + 1> pending;  // by scope
  absl::InlinedVector<Timed, 1> timed;
  std::vector<double> task_starts;  // of the tasks that it is inside, if task times are recorded
  Milestones passed;                // but for the iterations that it is skipping

  // The first iteration of a main phase that it has yet to finish, and the first that it has yet to
  // begin. After the last of the application's `phases`, that is iteration 0 of one more.
  Position Reached(const Program& program, uint32_t phases, double now) const;
  Position NextToBegin(const Program& program, uint32_t phases, double now) const;

  // Its job goes on after a suspension.
  void Shift(const Program& program, TimeShift shift);

  // The rest is for a cohort that is skipping.
  const Loop& SkippedLoop(const Program& program) const {
    return program.loops[program.ops[at].index];
  }
  double SkipEnd(const Program& program) const {
    const Frame& frame = frames.back();
    return SkippedLoop(program).Finish(cohort, frame.anchor, skips_to - frame.anchor_iteration);
  }
  uint64_t IterationAt(const Program& program, double now) const;
  // Ends the skip at the first boundary between iterations after `now`, or at `now` itself if
  // `including_now`.
  void ShortenSkip(const Program& program, double now, bool including_now);
};

}  // namespace batchloop
