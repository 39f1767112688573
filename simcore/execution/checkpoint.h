#pragma once

#include "simcore/execution/program.h"
#include "simcore/model/job.h"

namespace batchloop {

// Where a job that is requeued goes on from.
struct Checkpoint {
  Position position;   // of an application
  double seconds = 0;  // of a job without one
  double progress = 0;
};

// The last position up to `reached` that follows an iteration of a phase with checkpoints.
inline Position LastCheckpoint(const Application& application, Position reached) {
  const std::vector<Phase>& phases = application.phases;
  if (reached.iteration > 0 && phases[reached.phase].checkpoint) return reached;
  uint32_t phase = reached.phase;
  while (phase > 0 && !phases[phase - 1].checkpoint) --phase;
  return {phase, 0};
}

}  // namespace batchloop
