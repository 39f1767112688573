#include "simcore/batch/batch_state.h"

namespace batchloop {

BatchState::BatchState(std::shared_ptr<const Scenario> to_run, std::span<const Job> listed,
                       std::shared_ptr<const Machine> to_run_on, std::unique_ptr<Engine> engine,
                       uint64_t run_seed, const Recording& recording)
    : scenario(std::move(to_run)),
      machine(std::move(to_run_on)),
      seed(run_seed),
      arrivals(scenario, listed),
      jobs(listed.size()),
      eligibilities(*machine, scenario->options.machine.allocate, scenario->reservations,
                    scenario->options.shaping.for_slurm),
      resources(*scenario, *machine, seed, OriginOf(*scenario, listed)),
      link_shares(scenario->options.throttle),
      runtime{.engine = ClonePtr(std::move(engine)),
              .points_watched = scenario->subscriptions.scheduling_points},
      recorder(recording, OriginOf(*scenario, listed), listed.size()) {
  for (const AdvanceReservation& reservation : scenario->reservations) {
    if (reservation.end <= origin()) continue;
    resources.Reserve(reservation);
    recorder.Reserved(0, reservation);
  }
}

double BatchState::ProgressOf(JobIndex job) const {
  return jobs.HasAttempt(job) && jobs.AttemptOf(job).work()
             ? jobs.AttemptOf(job).work()->Progress(now())
             : jobs[job].checkpoint.progress;
}

double BatchState::WalltimeEndOf(JobIndex job) const {
  const double delay = scenario->options.launch_delay;
  const double walltime = jobs[job].spec->request.walltime;
  if (!jobs.HasAttempt(job) || !jobs.AttemptOf(job).is_launched())
    return input_time() + delay + walltime;
  const Attempt& attempt = jobs.AttemptOf(job);
  if (!attempt.work()) {
    const double to_launch = attempt.end_timer != kNever ? attempt.end_timer - now()
                                                         : attempt.suspension->seconds_to_move;
    return input_time() + std::min(delay, to_launch) + walltime;
  }
  return attempt.suspension ? input_time() + attempt.suspension->walltime_left
                            : origin() + attempt.walltime_end;
}

}  // namespace batchloop
