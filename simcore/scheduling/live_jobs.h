#pragma once

#include <cstdint>
#include <vector>

#include "simcore/base/huge_pages.h"
#include "simcore/model/ids.h"

namespace batchloop {

// A record for each job from its submission to its end. After that the job reads as a default
// record, and takes four bytes. A reference lasts until the next Add().
template <typename Record>
class LiveJobs {
 public:
  explicit LiveJobs(size_t expected_jobs) : records_(1) { ReserveTable(slots_, expected_jobs); }

  uint32_t submitted() const { return static_cast<uint32_t>(slots_.size()); }
  const Record& operator[](JobIndex job) const { return records_[slots_[Raw(job)]]; }
  // Ended jobs share one record, so change only that of a live one.
  Record& operator[](JobIndex job) { return records_[slots_[Raw(job)]]; }

  // Jobs come in the order of their indices.
  Record& Add(JobIndex job) {
    if (free_.empty()) {
      free_.push_back(records_.size());
      records_.emplace_back();
    }
    slots_.resize(Raw(job), kEnded);
    slots_.push_back(free_.back());
    free_.pop_back();
    return records_[slots_.back()];
  }

  void End(JobIndex job) {
    uint32_t& slot = slots_[Raw(job)];
    if (slot == kEnded) return;
    records_[slot] = records_[kEnded];
    free_.push_back(slot);
    slot = kEnded;
  }

 private:
  static constexpr uint32_t kEnded = 0;

  std::vector<uint32_t> slots_;  // by job
  std::vector<Record> records_;
  std::vector<uint32_t> free_;
};

}  // namespace batchloop
