#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "simcore/model/job.h"

namespace batchloop {

// Which jobs wait for others to end. It keeps nothing until a job has a dependency.
class Dependencies {
 public:
  bool in_use() const { return in_use_; }
  // From here on, it must be told of every job that has not ended, submitted or not.
  void Use() { in_use_ = true; }
  void Expect(const std::string& id) { ++by_id_[id].unended; }

  // Returns whether the job has to wait. An id that no such job has counts as ended.
  bool Hold(JobIndex job, const JobRequest& request) {
    for (const std::string& id : request.dependencies) {
      const auto entry = by_id_.find(id);
      if (entry == by_id_.end()) continue;
      entry->second.waiters.push_back(job);
      ++unmet_[job];
    }
    return IsHeld(job);
  }

  bool IsHeld(JobIndex job) const { return !unmet_.empty() && unmet_.contains(job); }

  // Returns the jobs that have nothing more to wait for.
  std::vector<JobIndex> NoteEnd(JobIndex job, const std::string& id) {
    unmet_.erase(job);
    std::vector<JobIndex> released;
    const auto entry = by_id_.find(id);
    if (--entry->second.unended > 0) return released;
    for (const JobIndex waiter : entry->second.waiters) {
      const auto count = unmet_.find(waiter);
      if (count == unmet_.end() || --count->second > 0) continue;
      unmet_.erase(count);
      released.push_back(waiter);
    }
    by_id_.erase(entry);
    return released;
  }

 private:
  struct Entry {
    uint32_t unended = 0;  // ids need not be unique
    std::vector<JobIndex> waiters;
  };

  bool in_use_ = false;
  absl::flat_hash_map<std::string, Entry> by_id_;
  absl::flat_hash_map<JobIndex, uint32_t> unmet_;
};

}  // namespace batchloop
