#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "batchloop/v1/simulator.pb.h"
#include "server/hosting/deadline.h"

namespace batchloop {

// The steps that one watcher has yet to be sent. Thread-safe.
class Backlog {
 public:
  using Update = std::shared_ptr<const v1::WatchSimulationResponse>;

  // Never waits. A backlog that has grown too long is dropped and closed.
  void Push(const Update& update, size_t bytes);
  void Close();

  // Waits for an update. Null once it is closed and empty.
  absl::StatusOr<Update> Pop(Deadline deadline);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<Update, size_t>> updates_;
  size_t bytes_ = 0;
  bool closed_ = false;
};

// The watchers of one simulation. Not thread-safe.
class Watchers {
 public:
  // Adds a watcher, who stays subscribed until it drops the returned backlog.
  std::shared_ptr<Backlog> Join();
  void Publish(const v1::StepRequest& request, const v1::StepResponse& response);
  // Closes every backlog. Each watcher then has to join again, and so gets the whole state.
  void DisconnectAll();

 private:
  void ForgetThoseGone();

  std::vector<std::weak_ptr<Backlog>> backlogs_;
};

}  // namespace batchloop
