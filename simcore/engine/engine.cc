#include "simcore/engine/engine.h"

#include <algorithm>

namespace batchloop {

void Engine::Cancel(JobIndex job) {
  CancelWork(job);
  std::vector<Completion> dropped;
  memory_.Finish(job, kNever, time_, dropped);
}

void Engine::FinishEarly(JobIndex job, double seconds, std::vector<Completion>& completions) {
  FinishWorkEarly(job, seconds, completions);
  memory_.Finish(job, time_ + seconds, time_, completions);
}

double Engine::NextChange() { return std::min(NextChangeOfWork(), memory_.NextDue()); }

absl::StatusOr<double> Engine::Advance(double limit, PeriodObserver observer,
                                       std::vector<Completion>& completions) {
  absl::StatusOr<double> reached =
      AdvanceWork(std::min(limit, memory_.NextDue()), observer, completions);
  if (reached.ok() && *reached != kNever) time_ = *reached;
  return reached;
}

void Engine::AddLoad(double time, Load& load) const {
  AddLoadOfWork(load);
  memory_.AddLoad(time, load);
  if (!load.busy_gpus.empty()) gpus_.AddBusyGpus(time, load.busy_gpus);
}

}  // namespace batchloop
