#include "simcore/scheduling/grid_options.h"

#include <algorithm>

#include "simcore/model/status.h"

namespace batchloop {

const TimeSeries& GridOptions::SignalOf(const Grid& grid) const {
  return aim == Aim::kPrice || (aim == Aim::kAny && grid.carbon.empty()) ? grid.price : grid.carbon;
}

TimeSeries GridOptions::CapOf(const Grid& grid) const {
  if (!cap_watts) return grid.power_cap;
  TimeSeries cap = grid.power_cap.empty() ? TimeSeries{{0}, {kNever}} : grid.power_cap;
  for (double& watts : cap.values) watts = std::min(watts, *cap_watts);
  return cap;
}

absl::Status GridOptions::Check(const SimulationInfo& info) const {
  if (shifts_work() && SignalOf(info.grid).empty()) {
    return BadInput("{}: expected {}", defer_seconds > 0 ? "defer" : "shrink",
                    aim == Aim::kAny      ? "--carbon or --price"
                    : aim == Aim::kCarbon ? "--carbon, for aim=carbon"
                                          : "--price, for aim=price");
  }
  if ((watch_seconds || poll_seconds) && !cap_watts && info.grid.power_cap.empty()) {
    return BadInput("{}: expected --power-cap, or the parameters power-cap and cap-by=draw",
                    watch_seconds ? "power-watch" : "power-poll");
  }
  return absl::OkStatus();
}

}  // namespace batchloop
