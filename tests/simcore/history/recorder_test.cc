#include "simcore/history/recorder.h"

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

// On 8 nodes, a job holds 2 from time 0, is promised 2 more at 5, gets them at 10 and ends at 20.
Recorder RecordAGrowth(const Job& job, const Recording& recording) {
  const Allocation small{.nodes = {{0, 2}}};
  const Allocation large{.nodes = {{0, 4}}};
  Recorder recorder(recording, 0, 1);
  AttemptLog log;
  recorder.Submitted(job);
  recorder.Started(0, log, small, MovesBetween({}, small.nodes));
  recorder.Promised(5, log, small.nodes, large.nodes);
  recorder.TimePassed(0, 10, 2);
  recorder.Resized(10, log, large, MovesBetween(small.nodes, large.nodes));
  recorder.TimePassed(10, 20, 4);
  recorder.StoppedRunning(20, log, {});
  recorder.Released(20, log, large.nodes);
  recorder.Ended(20, log.job, JobOutcome::kCompleted);
  recorder.TimePassed(20, 100, 0);
  return recorder;
}

TEST(Recorder, AResizeBeginsAPeriod) {
  const Job job;
  const Recorder recorder = RecordAGrowth(job, {});
  std::vector<std::string> periods;
  for (const Period& period : recorder.history().periods)
    periods.push_back(fmt::format("{} to {} on {}", period.start, period.end, period.num_nodes));
  EXPECT_THAT(periods, ElementsAre("0 to 10 on 2", "10 to 20 on 4"));
  EXPECT_EQ(recorder.history().jobs.front().reconfigurations, 1);
  EXPECT_EQ(recorder.Utilization(8), 60.0 / 160);
  EXPECT_THAT(recorder.history().node_changes, IsEmpty());
}

TEST(Recorder, PromisedNodesAreReservedUntilTheyAreTaken) {
  using Kind = NodeChange::Kind;
  const Job job;
  const Recorder recorder = RecordAGrowth(job, {.node_changes = true});
  std::vector<std::tuple<double, Kind, uint64_t>> changes;
  for (const NodeChange& change : recorder.history().node_changes)
    changes.emplace_back(change.time, change.kind, change.nodes.size());
  EXPECT_THAT(changes,
              ElementsAre(std::tuple(0, Kind::kAcquire, 2), std::tuple(5, Kind::kReserve, 2),
                          std::tuple(10, Kind::kUnreserve, 2), std::tuple(10, Kind::kAcquire, 2),
                          std::tuple(20, Kind::kRelease, 4)));
}

}  // namespace
}  // namespace batchloop
