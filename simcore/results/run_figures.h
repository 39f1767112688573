#pragma once

#include <vector>

#include "simcore/results/delays.h"
#include "simcore/results/measurement_window.h"
#include "simcore/results/utilization.h"

namespace batchloop {

// The figures of a whole run, and what those of a group of its jobs are made from.
struct RunFigures {
  Summary summary;
  MeasurementWindow window;
  std::vector<Delay> delays;
  std::vector<NodeTime> node_times;  // by JobIndex
};

RunFigures FiguresOf(const RunRecord& run);

}  // namespace batchloop
