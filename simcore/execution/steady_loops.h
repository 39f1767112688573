#pragma once

#include "absl/functional/function_ref.h"
#include "simcore/execution/program.h"

namespace batchloop {

// A steady loop is never run: its end is computed. What happens inside it is derived here for those
// who watch, so that watching cannot change a result.

// Decides whether a loop that has just been compiled is steady, and if so, times it.
void MeasureLoop(Program& program, Loop& loop);

// Visits each action that the cohort has under way, `elapsed` seconds after an iteration began,
// with the seconds since that action's start.
void ForEachActionAt(const Program& program, const Loop& loop, uint32_t cohort, double elapsed,
                     absl::FunctionRef<void(const Action&, double)> visit);

// Returns false to stop.
using TaskEndVisitor = absl::FunctionRef<bool(const Task&, double end, double seconds)>;

// Visits, in order, the cohort's task ends in the iterations from `from` up to `to`, counted from
// the one that began at `anchor`. Returns false if it was stopped.
bool ForEachTaskEnd(const Program& program, const Loop& loop, uint32_t cohort, double anchor,
                    uint64_t from, uint64_t to, TaskEndVisitor visit);

}  // namespace batchloop
