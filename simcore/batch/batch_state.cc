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
      eligibilities(*machine, scenario->options.machine.allocate),
      resources(*scenario, *machine, seed, OriginOf(*scenario, listed)),
      link_shares(scenario->options.throttle),
      runtime{.engine = ClonePtr(std::move(engine)),
              .points_watched = scenario->subscriptions.scheduling_points},
      recorder(recording, OriginOf(*scenario, listed), listed.size()) {}

double BatchState::ProgressOf(JobIndex job) const {
  return jobs.HasAttempt(job) && jobs.AttemptOf(job).work()
             ? jobs.AttemptOf(job).work()->Progress(now())
             : jobs[job].checkpoint.progress;
}

double BatchState::WalltimeEndOf(JobIndex job) const {
  if (!jobs.HasAttempt(job) || !jobs.AttemptOf(job).work())
    return input_time() + jobs[job].spec->request.walltime;
  const Attempt& attempt = jobs.AttemptOf(job);
  return attempt.suspension ? input_time() + attempt.suspension->walltime_left
                            : origin() + attempt.walltime_end;
}

}  // namespace batchloop
