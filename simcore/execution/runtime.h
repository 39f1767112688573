#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "simcore/base/clone_ptr.h"
#include "simcore/engine/engine.h"
#include "simcore/execution/socket_seats.h"
#include "simcore/execution/timers.h"
#include "simcore/history/recorder.h"
#include "simcore/model/scenario.h"
#include "simcore/resources/tree_slots.h"

namespace batchloop {

// What all running jobs of a simulation share.
struct Runtime {
  ClonePtr<Engine> engine;
  Timers timers;
  absl::Status fault;  // Once it is set, the simulation cannot go on.
  // The operations that applications have run at this instant, against a limit.
  uint64_t operations = 0;
  // Whether the scheduler has subscribed to scheduling points. If not, jobs may skip them.
  bool points_watched = false;
  // True until decisions take effect or a stopped job goes on. Until then, a scheduling point that
  // falls on this very instant counts as still to come.
  bool instant_is_fresh = true;
  SocketSeats seats;
};

// What a running job reaches outside itself. It is passed to each call, so that an Execution holds
// no pointer into a simulation and can be copied with it.
struct RunContext {
  const Machine& machine;
  const Settings& settings;
  Runtime& runtime;
  TreeSlots& trees;
  Recorder& recorder;

  Engine& engine() const { return *runtime.engine; }
  double now() const { return runtime.engine->now(); }
};

}  // namespace batchloop
