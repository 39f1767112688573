#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

namespace batchloop {

// OK as long as the caller still waits for an answer.
using Patience = absl::FunctionRef<absl::Status()>;

inline absl::Status Forever() { return absl::OkStatus(); }

// A lock that serves callers in the order of their coming, so that a long step cannot starve the
// others, and that a caller can give up waiting for.
class Turns {
 public:
  struct End {
    void operator()(Turns* turns) const { turns->PassOn(); }
  };
  using Turn = std::unique_ptr<Turns, End>;

  absl::StatusOr<Turn> Take(Patience patience);
  // Null if somebody has the turn.
  Turn TryTake();

 private:
  void PassOn();

  std::mutex mutex_;
  bool taken_ = false;
  std::deque<std::condition_variable*> waiting_;
};

}  // namespace batchloop
