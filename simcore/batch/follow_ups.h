#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "simcore/model/job.h"

namespace batchloop {

// The jobs that their users submit only after they have seen others end, and have thought for a
// while. That time is no wait, since the scheduler does not know of them yet. One that has a
// think time and no dependencies follows the earlier jobs of its own id, as a requeued run does.
class FollowUps {
 public:
  // `jobs` must outlive this object. A dependency that is not among them counts as long ended.
  explicit FollowUps(std::span<const Job> jobs);

  // For a job with a think time, at its listed submission. Returns it with its true submission
  // time if that is known by now, and otherwise keeps it.
  std::optional<Job> Defer(const Job& job);
  // Returns the jobs that were kept for this end, with their true submission times.
  std::vector<Job> NoteEnd(std::string_view id, double time);

  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (const auto& [id, awaited] : awaited_) {
      for (const auto& [ends, waiter] : awaited.waiters) visit(*waiter.job);
    }
  }

 private:
  struct Waiter {
    const Job* job = nullptr;
    size_t ended_dependencies = 0;
    double last_end = -kNever;  // of those
  };
  struct Awaited {
    uint32_t jobs = 0;  // ids need not be unique
    uint32_t ended = 0;
    double last_end = -kNever;
    absl::btree_multimap<uint32_t, Waiter> waiters;  // by the number of ends that they wait for
  };

  std::optional<Job> GoOn(Waiter waiter);

  absl::flat_hash_map<std::string_view, Awaited> awaited_;
  absl::flat_hash_map<const Job*, uint32_t> earlier_runs_;
};

}  // namespace batchloop
