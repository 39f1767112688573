#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "simcore/model/job.h"

namespace batchloop {

// The jobs that their users submit only after they have seen others end, and have thought for a
// while. That time is no wait, since the scheduler does not know of them yet.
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
      for (const Waiter& waiter : awaited.waiters) visit(*waiter.job);
    }
  }

 private:
  struct Waiter {
    const Job* job = nullptr;
    size_t ended_dependencies = 0;
    double last_end = -kNever;  // of those
  };
  struct Awaited {
    uint32_t unended = 0;  // ids need not be unique
    double last_end = -kNever;
    std::vector<Waiter> waiters;
  };

  std::optional<Job> GoOn(Waiter waiter);

  absl::flat_hash_map<std::string_view, Awaited> awaited_;
};

}  // namespace batchloop
