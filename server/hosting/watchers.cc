#include "server/hosting/watchers.h"

#include <chrono>

namespace batchloop {

namespace {

// As sent. In memory it is some ten times that.
constexpr size_t kBacklogBytes = size_t{1} << 20;

}  // namespace

void Backlog::Push(const Update& update, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  if (bytes_ > kBacklogBytes) {
    updates_.clear();
    closed_ = true;
  } else {
    updates_.emplace_back(update, bytes);
    bytes_ += bytes;
  }
  changed_.notify_one();
}

void Backlog::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

absl::StatusOr<Backlog::Update> Backlog::Pop(Deadline deadline) {
  constexpr std::chrono::milliseconds kPoll(100);
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, kPoll, [this] { return closed_ || !updates_.empty(); })) {
    if (absl::Status status = deadline(); !status.ok()) return status;
  }
  if (updates_.empty()) return nullptr;
  auto [update, bytes] = std::move(updates_.front());
  updates_.pop_front();
  bytes_ -= bytes;
  return update;
}

std::shared_ptr<Backlog> Watchers::Join() {
  ForgetThoseGone();
  auto backlog = std::make_shared<Backlog>();
  backlogs_.push_back(backlog);
  return backlog;
}

void Watchers::Publish(const v1::StepRequest& request, const v1::StepResponse& response) {
  ForgetThoseGone();
  if (backlogs_.empty()) return;
  const auto update = std::make_shared<v1::WatchSimulationResponse>();
  *update->mutable_step()->mutable_decisions() = request.decisions();
  *update->mutable_step()->mutable_response() = response;
  const size_t bytes = update->ByteSizeLong();
  for (const auto& watcher : backlogs_) {
    if (const auto backlog = watcher.lock()) backlog->Push(update, bytes);
  }
}

void Watchers::DisconnectAll() {
  for (const auto& watcher : std::exchange(backlogs_, {})) {
    if (const auto backlog = watcher.lock()) backlog->Close();
  }
}

void Watchers::ForgetThoseGone() {
  std::erase_if(backlogs_, [](const auto& watcher) { return watcher.expired(); });
}

}  // namespace batchloop
