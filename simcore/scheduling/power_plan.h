#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <vector>

#include "simcore/model/time_series.h"

namespace batchloop {

// The watts that a power cap leaves over time: the cap, less the machine's base, the running jobs
// up to their planned ends, and what is promised to waiting ones. That is the *room*.
class PowerPlan {
 public:
  // Decisions take effect after `lead_seconds`, so each span counts as that much longer.
  PowerPlan(TimeSeries cap, double base_watts, double lead_seconds);

  // Drops all promises.
  void AdvanceTo(double now);

  // A job that has outlasted its planned end counts for the present only.
  void Count(JobIndex job, double watts, double end);
  void Forget(JobIndex job);
  double WattsOf(JobIndex job) const;
  // `start` is kNever if no time can be promised.
  void Promise(JobIndex job, double watts, double start, double seconds);
  // Null if the job has no promise.
  const double* PromisedStartOrNull(JobIndex job) const;

  // The least room from now up to `end`.
  double RoomUntil(double end) const;
  double RoomNow() const { return RoomUntil(now_); }
  // For a job that may be suspended when the cap falls: the least room now and at the promised
  // starts before `end`.
  double RoomAtStartsBefore(double end) const;
  // The first time from `from` on at which there is room for so long, or kNever.
  double FirstFit(double watts, double seconds, double from) const;

  // These four are for a machine without jobs. The first looks only past the next few falls.
  double FirstFitAlone(double watts, double seconds) const;
  double MostRoomEver() const;
  double least_room_alone() const { return least_room_; }
  double RoomAloneAt(double time) const;

  // Whether the running jobs would exceed the lowest cap, if they drew `more` watts.
  bool MayExceed(double more) const { return watts_ + more > least_room_; }
  // When to decide for the cap's next step.
  double NextDecision() const;

 private:
  struct Booking {
    JobIndex job{};
    double watts = 0;
    double start = 0;
    double end = 0;
  };

  struct Step {
    double time = 0;
    double running_watts = 0;
    double room = 0;
    double least_room = 0;  // of the steps up to this one
  };

  // Works out the steps as far as they are needed. Returns false if there are no more.
  bool Reach(size_t step) const;
  void AddStep(double time, double running_watts) const;
  double NextCapStep(double time) const;

  TimeSeries cap_;
  double base_watts_;
  double lead_seconds_;
  double period_;                   // kNever unless the cap repeats
  double least_room_;               // alone, under the lowest cap
  std::vector<double> highest_on_;  // for each step of the cap, the highest from there on
  double now_ = 0;
  double watts_ = 0;  // of all running jobs
  absl::btree_map<std::pair<double, JobIndex>, double> by_end_;
  absl::flat_hash_map<JobIndex, double> ends_;
  std::vector<Booking> promises_;
  mutable std::vector<Step> steps_;  // A cache, which each change resets.
};

}  // namespace batchloop
