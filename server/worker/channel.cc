#include "server/worker/channel.h"

#include <google/protobuf/message_lite.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>

namespace batchloop {
namespace {

using Length = uint32_t;

// A buffer that one large message has grown past this is given back.
constexpr size_t kKeptBytes = size_t{1} << 20;
constexpr size_t kReadBytes = size_t{1} << 14;
// Waking a sleeping process costs more than most steps do, so a short wait is spent awake.
constexpr std::chrono::milliseconds kPollTime(1);
constexpr int kLongestPenalty = 256;  // waits

}  // namespace

Channel::~Channel() { close(socket_); }

bool Channel::Send(const google::protobuf::MessageLite& message) {
  outgoing_.assign(sizeof(Length), '\0');
  if (!message.AppendToString(&outgoing_)) return false;
  const auto length = static_cast<Length>(outgoing_.size() - sizeof(Length));
  std::memcpy(outgoing_.data(), &length, sizeof(length));
  for (size_t done = 0; done < outgoing_.size();) {
    const ssize_t sent = send(socket_, &outgoing_[done], outgoing_.size() - done, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(sent, 0);
  }
  if (outgoing_.size() > kKeptBytes) {
    outgoing_.clear();
    outgoing_.shrink_to_fit();
  }
  return true;
}

bool Channel::Fill(size_t bytes, absl::FunctionRef<void()> on_timeout) {
  incoming_.resize(std::max({incoming_.size(), bytes, kReadBytes}));
  if (received_ >= bytes) return true;
  const bool polls = waits_asleep_ == 0;
  const auto sleep_from = std::chrono::steady_clock::now() + kPollTime;
  bool in_time = polls;
  while (received_ < bytes) {
    const ssize_t count = recv(socket_, &incoming_[received_], incoming_.size() - received_,
                               in_time ? MSG_DONTWAIT : 0);
    if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) return false;
    if (count < 0 && in_time) sched_yield();
    if (count < 0 && !in_time) on_timeout();
    in_time = in_time && std::chrono::steady_clock::now() < sleep_from;
    received_ += std::max<ssize_t>(count, 0);
  }
  // On a busy machine a yield costs a whole time slice, so each miss makes polling rarer.
  if (polls) penalty_ = in_time ? penalty_ * 3 / 4 : std::min(4 * penalty_ + 1, kLongestPenalty);
  waits_asleep_ = polls ? (in_time ? 0 : penalty_) : waits_asleep_ - 1;
  return true;
}

bool Channel::Receive(google::protobuf::MessageLite& message,
                      absl::FunctionRef<void()> on_timeout) {
  Length length = 0;
  if (!Fill(sizeof(length), on_timeout)) return false;
  std::memcpy(&length, incoming_.data(), sizeof(length));
  const size_t frame = sizeof(length) + length;
  if (!Fill(frame, on_timeout)) return false;
  const bool parsed = message.ParseFromArray(&incoming_[sizeof(length)], static_cast<int>(length));
  received_ -= frame;
  std::memmove(incoming_.data(), &incoming_[frame], received_);
  if (received_ == 0 && incoming_.size() > kKeptBytes) {
    incoming_.clear();
    incoming_.shrink_to_fit();
  }
  return parsed;
}

}  // namespace batchloop
