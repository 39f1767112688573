#pragma once

#include <absl/container/btree_map.h>

#include <memory>

#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

// Room over time, for conservative backfilling: what the running jobs leave, less what is booked
// for waiting ones. A job that is booked for kNever takes no room.
class RoomCalendar {
 public:
  using Starts = absl::btree_map<JobIndex, double>;

  // One that counts nodes, and one that books the nodes of a mixed view themselves.
  static std::unique_ptr<RoomCalendar> OfCounts(ClusterView& view);
  static std::unique_ptr<RoomCalendar> OfNodes(ClusterView& view);

  virtual ~RoomCalendar() = default;

  // Begins a pass, in which just these jobs are booked. They must have been booked before. Returns
  // false if one of them has lost the room that it was booked for.
  virtual bool Open(const Starts& booked) = 0;

  // False only if the booked job surely cannot start sooner.
  virtual bool MayMoveUp(JobIndex job, double start) = 0;
  virtual void Withdraw(JobIndex job, double start) = 0;
  // For a job that is not booked. kNever if there is no such time.
  virtual double FirstFit(JobIndex job) = 0;
  // For kNever, or for the time that FirstFit() has just given.
  virtual void Book(JobIndex job, double start) = 0;
  // Starts a job whose time has come, if it has its room.
  virtual void Start(JobIndex job) = 0;
};

}  // namespace batchloop
