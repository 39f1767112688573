#pragma once

#include <optional>
#include <vector>

#include "simcore/base/limits.h"
#include "simcore/model/events.h"
#include "simcore/model/input_digest.h"
#include "simcore/model/options.h"
#include "simcore/model/outage.h"
#include "simcore/model/outage_series.h"
#include "simcore/model/reservation.h"
#include "simcore/model/time_series.h"
#include "simcore/model/warm_start.h"
#include "simcore/model/workload.h"

namespace batchloop {

// All of a scenario but its workload. It is a struct of its own so that the jobs of one episode can
// get a whole copy of it, without a copy of the other jobs.
struct Settings {
  // As the user has stated them, together with what a configuration file adds. Their `episode` is
  // empty: each run of the scenario has its own.
  ScenarioSpec options;
  Limits limits;
  std::vector<Outage> outages;  // in the order of their starts
  std::vector<OutageSeries> outage_series;
  std::string slurm_accounts;                    // as JoinSacctmgrFiles returns it
  std::vector<AdvanceReservation> reservations;  // that the inputs bring
  std::optional<WarmStart> warm_start;
  std::vector<SpeedupCurve> speedup_tables;  // one for each file of the option `speedup_table`
  // The seconds between the checkpoints of jobs with an application; 0 for none.
  double application_checkpoint_every = 0;
  std::vector<InputDigest> inputs;  // in the order in which they were read
  Grid grid;

  // These are no options. Only a configuration file sets them.
  Subscriptions subscriptions;         // until the scheduler changes them
  bool clip_evolving_requests = true;  // if false, a request outside the job's range is an error
  double kill_grace_seconds = 0;       // how long a job may run past its walltime
};

// The inputs of a simulation besides its machine. It never changes once read.
struct Scenario : Settings {
  Workload workload;
};

}  // namespace batchloop
