#pragma once

#include <vector>

#include "simcore/results/measurement_window.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// What some jobs have held, in node-seconds. A shared node counts by the part of its cores.
struct NodeTime {
  double held = 0;
  double useful = 0;
  double held_in_window = 0;
  double useful_in_window = 0;
  double lost = 0;

  void Add(const NodeTime& other) {
    held += other.held;
    useful += other.useful;
    held_in_window += other.held_in_window;
    useful_in_window += other.useful_in_window;
    lost += other.lost;
  }
};

// Sets the makespan and the utilizations, which docs/results.md defines, and returns what each job
// has held. With oversubscription that is scaled down, so that the jobs add up to the utilization.
std::vector<NodeTime> SummarizeUtilization(const RunRecord& run, const MeasurementWindow& window,
                                           Summary& summary);

// The part of so many nodes that `node_seconds` are during `span`.
double PartOfNodes(double node_seconds, double nodes, const TimeSpan& span);

}  // namespace batchloop
