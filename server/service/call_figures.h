#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "server/hosting/histogram.h"

namespace batchloop {

// The durations and refusals of a server's calls, for metrics. Thread-safe.
class CallFigures {
 public:
  struct Totals {
    std::map<std::string_view, Histogram> seconds;  // by method
    std::map<std::string, uint64_t> refusals;       // by reason
  };

  // `method` must outlive this.
  void NoteCall(std::string_view method, double seconds) {
    const std::lock_guard lock(mutex_);
    totals_.seconds.try_emplace(method, kLatencyBounds).first->second.Observe(seconds);
  }

  void NoteRefusal(const std::string& reason) {
    const std::lock_guard lock(mutex_);
    ++totals_.refusals[reason];
  }

  Totals totals() const {
    const std::lock_guard lock(mutex_);
    return totals_;
  }

 private:
  mutable std::mutex mutex_;
  Totals totals_;
};

}  // namespace batchloop
