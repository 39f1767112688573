#include "simcore/batch/power_readings.h"

#include <algorithm>

#include "simcore/model/instants.h"
#include "simcore/resources/footprint.h"

namespace batchloop {

void NoteJobReadings(BatchState& state) {
  state.jobs.ForEachAttempt([](Attempt& attempt) {
    if (NodesInUse(attempt.held).empty()) return;
    const double watts = attempt.draw.watts - attempt.draw.idle_watts;
    std::optional<Reading>& reading = attempt.reading;
    if (reading && reading->watts == watts) return;
    reading = Reading{watts, reading ? std::max(reading->peak_watts, watts) : watts};
  });
}

void NoteExcessOverCap(double from, double to, double watts, BatchState& state) {
  const TimeSeries& cap = state.scenario->grid.power_cap;
  const double end = state.origin() + to;
  for (double time = state.origin() + from; ComesBefore(time, end);) {
    // A scheduler's clock may show a step of the cap an instant early or late.
    const double next = std::min(end, cap.NextChange(time + kInstantSeconds));
    const double allowed = cap.At(time + kInstantSeconds);
    if (watts > allowed * (1 + 1e-9)) state.recorder.AddCapExcess(watts - allowed, next - time);
    time = next;
  }
}

PowerDraw TellReadings(double watts, BatchState& state) {
  PowerDraw draw{.watts = watts};
  state.jobs.ForEachAttempt([&draw](Attempt& attempt) {
    std::optional<Reading>& reading = attempt.reading;
    if (reading && !std::exchange(reading->told, true))
      draw.jobs.push_back({attempt.job, reading->watts, reading->peak_watts});
  });
  std::ranges::sort(draw.jobs, {}, &JobDraw::job);
  return draw;
}

}  // namespace batchloop
