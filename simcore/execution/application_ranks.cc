// The methods of ApplicationRun that follow single ranks: neighbours, noise, delays and the record.

#include <algorithm>

#include "simcore/execution/application_run.h"

namespace batchloop {

namespace {

// A stream for each rank and step, so that neither other jobs nor a resize can shift it.
Random StreamOf(uint64_t job_seed, uint64_t step, uint32_t rank) {
  return {Random(job_seed, Random::Stream::kNoise, step).Bits(), Random::Stream::kNoise, rank};
}

}  // namespace

uint64_t ApplicationRun::NoiseSeedOf(const Job& job, uint64_t seed) {
  if (const std::optional<uint32_t> own = job.application->ranks.noise.seed)
    return Random(seed, Random::Stream::kNoise, *own).Bits();
  for (const char letter : job.request.id)
    seed = Random(seed, Random::Stream::kNoise, static_cast<uint8_t>(letter)).Bits();
  return seed;
}

void ApplicationRun::ResetRanks() {
  if (!job_->application->traits.tracks_ranks) return;
  ranks_.clear();
  // What comes before the phases is no step.
  const uint64_t prelude =
      ~(FirstStepOf({phase_counts_.data(), phase_counts_.size()}, position_.phase) +
        position_.iteration);
  for (uint32_t rank = 0; rank < program_->cohorts(); ++rank)
    ranks_.push_back({StreamOf(noise_seed_, prelude, rank)});
}

void ApplicationRun::BeginStep(const RunContext& context, uint32_t rank, uint64_t step) {
  const RankBehaviour& behaviour = job_->application->ranks;
  if (behaviour.noise.strength > 0) ranks_[rank].random = StreamOf(noise_seed_, step, rank);
  if (behaviour.recorded) {
    EndStep(context, rank);
    ranks_[rank].clock.emplace(step, context.now);
  }
  const auto [first, last] =
      std::equal_range(behaviour.delays.begin(), behaviour.delays.end(), RankDelay{step, rank});
  if (first == last) return;
  double end = context.now;
  for (auto delay = first; delay != last; ++delay) end += delay->seconds;
  NoteWork(context, rank, end);
  cursors_[rank].pending[kOwnScope].timers_until = end;
}

void ApplicationRun::EndStep(const RunContext& context, uint32_t rank) {
  std::optional<StepClock>& clock = ranks_[rank].clock;
  if (!clock) return;
  RankStep step = clock->End(context.now);
  clock.reset();
  step.job = job_;
  step.rank = rank;
  step.socket = program_->sockets[rank];
  context.fault.Update(context.rank_record.Add(step));
}

void ApplicationRun::NoteWork(const RunContext& context, uint32_t rank, double end) {
  std::optional<StepClock>& clock = ranks_[rank].clock;
  if (!clock) return;
  const Pending& pending = cursors_[rank].pending[kOwnScope];
  clock->NoteStart(context.now, pending.activities > 0 || pending.timers_until > context.now);
  clock->NoteEnd(end);
}

void ApplicationRun::NoteCompletion(const RunContext& context, Waiter waiter) {
  RankState& rank = ranks_[waiter.cohort];
  if (waiter.scope == kOwnScope && rank.clock) rank.clock->NoteEnd(context.now);
  if (waiter.scope != kMessageScope) return;
  const Cursor& cursor = cursors_[waiter.cohort];
  const double end = std::max(context.now, cursor.pending[kMessageScope].timers_until);
  other_use_.seconds +=
      (end - rank.sending_since) / program_->placement->RanksOf(program_->ops[cursor.at].team);
}

void ApplicationRun::Post(uint32_t rank, const Op& op) {
  ++ranks_[rank].posts[Raw(op.team)];
  for (const uint32_t other : program_->neighbours[op.index][rank]) {
    if (ranks_[other].awaited != rank) continue;
    ranks_[other].awaited = RankState::kNobody;
    ready_.push_back(other);
  }
}

bool ApplicationRun::AwaitNeighbours(uint32_t rank, const Op& op) {
  // All ranks of a team post in the same order, so a count tells how far one has come.
  for (const uint32_t other : program_->neighbours[op.index][rank]) {
    if (ranks_[other].posts[Raw(op.team)] >= ranks_[rank].posts[Raw(op.team)]) continue;
    ranks_[rank].awaited = other;
    return false;
  }
  return true;
}

}  // namespace batchloop
