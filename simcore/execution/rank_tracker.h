#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "simcore/base/random.h"
#include "simcore/execution/program.h"
#include "simcore/execution/runtime.h"

namespace batchloop {

// Follows a job's ranks one by one: their noise, their delays, their waits for neighbours, and the
// record of their steps. Where an application needs that, each rank is the cohort of its number.
// For any other application it stays empty.
class RankTracker {
 public:
  // `job` must outlive it. `seed` is the simulation's.
  RankTracker(const Job& job, uint64_t seed);

  bool empty() const { return ranks_.empty(); }
  // Starts afresh with the ranks of a new program, which goes on at `first_step`.
  void Reset(const Program& program, uint64_t first_step);

  // Finds each rank a socket on `nodes`, in which each node is a cohort. Ranks on shares keep
  // others from those sockets until they leave them.
  void TakeSockets(const RunContext& context, JobIndex job, const Placement& nodes, bool on_shares);
  void LeaveSockets(const RunContext& context, JobIndex job) const {
    if (!empty()) context.runtime.seats.Release(job);
  }
  Socket SocketOf(uint32_t rank) const { return ranks_[rank].socket; }
  // The job goes on after a suspension, which counts as no wait. If the rank was at work of its
  // own, that lasts at least until `works_until`.
  void Shift(uint32_t rank, TimeShift shift, std::optional<double> works_until);

  // Returns the time until which the application delays the rank in this step, if it does.
  std::optional<double> BeginStep(const RunContext& context, uint32_t rank, uint64_t step);
  // Records the step that the rank is in, if any.
  void EndStep(const RunContext& context, uint32_t rank);
  // The rank starts work of its own, which lasts at least until `end`. `overlaps` tells that other
  // such work is still under way.
  void BeginWork(uint32_t rank, double now, double end, bool overlaps);
  void EndWork(uint32_t rank, double now);

  // The factor on the time of the rank's next task.
  void DrawNoise(uint32_t rank) {
    ranks_[rank].noise = job_->application->ranks.noise.DrawFactor(ranks_[rank].random);
  }
  double NoiseOf(uint32_t rank) const { return ranks_[rank].noise; }

  void BeginSending(uint32_t rank, double now) { ranks_[rank].sending_since = now; }
  double SendingSince(uint32_t rank) const { return ranks_[rank].sending_since; }
  // The rank posts its messages. Those neighbours that have waited for that are added to `ready`.
  void Post(const Program& program, uint32_t rank, const Op& op,
            absl::InlinedVector<uint32_t, 4>& ready);
  // Whether all neighbours have posted as often as the rank. If not, a later Post() wakes it.
  bool AwaitNeighbours(const Program& program, uint32_t rank, const Op& op);

 private:
  struct RankState {
    static constexpr uint32_t kNobody = UINT32_MAX;

    Random random;
    double noise = 1;
    std::array<uint64_t, 2> posts{};  // in each team
    uint32_t awaited = kNobody;       // the neighbour that it waits for
    double sending_since = 0;
    std::optional<StepClock> clock;      // during a step that is recorded
    double suspended_while_waiting = 0;  // in that step
    Socket socket;
  };

  const Job* job_;
  uint64_t noise_seed_;
  std::vector<RankState> ranks_;
};

}  // namespace batchloop
