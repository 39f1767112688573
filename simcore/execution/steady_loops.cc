#include "simcore/execution/steady_loops.h"

#include <array>
#include <cmath>

namespace batchloop {

namespace {

bool HasFixedLength(const Program& program, const Action& action) {
  const bool on_gpus = action.kind == Action::Kind::kGpus || action.kind == Action::Kind::kGpuLinks;
  return action.kind != Action::Kind::kEngine && action.kind != Action::Kind::kMemory &&
         !(on_gpus && (program.gpu_queue != GpuQueue::kNone || program.meters_gpus));
}

// Visits the operations of one iteration. Of a nested loop it visits those up to its kBody.
template <typename Visitor>
bool AllOps(const Program& program, const Loop& loop, Visitor visit) {
  for (uint32_t at = loop.body + 1; at < loop.end; ++at) {
    const Op& op = program.ops[at];
    if (!visit(at, op)) return false;
    if (op.code == OpCode::kBody) at = program.loops[op.index].end;
  }
  return true;
}

bool IsSteady(const Program& program, const Loop& loop) {
  const auto& cohorts = program.placement->team(loop.team).cohorts;
  return AllOps(program, loop, [&](uint32_t /*at*/, const Op& op) {
    // Cohorts that meet without starting together may take many iterations to settle into a rhythm.
    if (op.code == OpCode::kMeet || op.code == OpCode::kAwait) return loop.lockstep;
    if (op.code == OpCode::kDraw || op.code == OpCode::kStep) return false;
    if (op.code == OpCode::kBody) return program.loops[op.index].steady;
    return op.code != OpCode::kStart ||
           std::all_of(cohorts.begin(), cohorts.end(), [&](uint32_t cohort) {
             return HasFixedLength(program, program.ActionOf(op, cohort));
           });
  });
}

}  // namespace

void MeasureLoop(Program& program, Loop& loop) {
  if (program.recorded || !IsSteady(program, loop)) return;
  const auto& cohorts = program.placement->team(loop.team).cohorts;
  std::vector<double>& clock = loop.seconds;
  clock.assign(program.cohorts(), 0);
  absl::InlinedVector<std::array<double, kAsyncScope>, 4> busy_until(program.cohorts());
  program.offsets.resize(program.ops.size() * program.cohorts());

  uint32_t last_post = 0;
  NetworkUse use;
  AllOps(program, loop, [&](uint32_t at, const Op& op) {
    if (op.code == OpCode::kPost) last_post = at;
    if (op.use != kNoUse) use.Add(program.uses[op.use]);
    if (op.code == OpCode::kBody && program.loops[op.index].use != kNoUse)
      use.Add(program.uses[program.loops[op.index].use],
              static_cast<double>(program.loops[op.index].count));
    const double latest = *std::max_element(clock.begin(), clock.end());
    for (const uint32_t cohort : cohorts) {
      double& time = clock[cohort];
      program.offsets[size_t{at} * program.cohorts() + cohort] = time;
      if (op.code == OpCode::kMeet) {
        time = latest;
      } else if (op.code == OpCode::kAwait) {
        for (const uint32_t other : program.neighbours[op.index][cohort])
          time = std::max(time, program.OffsetOf(last_post, other));
      } else if (op.code == OpCode::kBody) {
        const Loop& inner = program.loops[op.index];
        time = inner.Finish(cohort, time, inner.count);
      } else if (op.code == OpCode::kStart && op.scope < kAsyncScope) {
        double& until = busy_until[cohort][op.scope];
        until = std::max(until, time + program.ActionOf(op, cohort).seconds);
      } else if (op.code == OpCode::kWait && op.scope < kAsyncScope) {
        time = std::max(time, busy_until[cohort][op.scope]);
      }
    }
    return true;
  });
  loop.longest = *std::max_element(clock.begin(), clock.end());
  loop.steady = std::isfinite(loop.longest);
  if (use == NetworkUse{}) return;
  loop.use = program.uses.size();
  program.uses.push_back(use);
}

void ForEachActionAt(const Program& program, const Loop& loop, uint32_t cohort, double elapsed,
                     absl::FunctionRef<void(const Action&, double)> visit) {
  if (loop.PeriodOf(cohort) == 0) return;
  const double time = std::fmod(elapsed, loop.PeriodOf(cohort));
  AllOps(program, loop, [&](uint32_t at, const Op& op) {
    const double since = time - program.OffsetOf(at, cohort);
    if (since < 0) return false;
    if (op.code == OpCode::kStart && since < program.ActionOf(op, cohort).seconds) {
      visit(program.ActionOf(op, cohort), since);
    } else if (op.code == OpCode::kBody) {
      const Loop& inner = program.loops[op.index];
      if (since < inner.Finish(cohort, 0, inner.count)) {
        ForEachActionAt(program, inner, cohort, since, visit);
      }
    }
    return true;
  });
}

bool ForEachTaskEnd(const Program& program, const Loop& loop, uint32_t cohort, double anchor,
                    uint64_t from, uint64_t to, TaskEndVisitor visit) {
  const auto is_end = [](const Op& op) { return op.code == OpCode::kEndTask; };
  if (std::none_of(&program.ops[loop.body], &program.ops[loop.end], is_end)) return true;
  for (uint64_t iteration = from; iteration < to; ++iteration) {
    const double begin = loop.Boundary(cohort, anchor, iteration);
    const bool go_on = AllOps(program, loop, [&](uint32_t at, const Op& op) {
      const double offset = program.OffsetOf(at, cohort);
      if (op.code == OpCode::kBody) {
        const Loop& inner = program.loops[op.index];
        return ForEachTaskEnd(program, inner, cohort, begin + offset, 0, inner.count, visit);
      }
      return !is_end(op) ||
             visit(*op.task, begin + offset, offset - program.OffsetOf(op.index, cohort));
    });
    if (!go_on) return false;
  }
  return true;
}

}  // namespace batchloop
