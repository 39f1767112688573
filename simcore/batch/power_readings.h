#pragma once

#include "simcore/batch/batch_state.h"

namespace batchloop {

// Call these two once the energy meter has covered a period, in which the machine has drawn
// `watts`. The first keeps each job's reading.
void NoteJobReadings(BatchState& state);
void NoteExcessOverCap(double from, double to, double watts, BatchState& state);

// The readings for a reply. Those of the jobs then count as told.
PowerDraw TellReadings(double watts, BatchState& state);

}  // namespace batchloop
