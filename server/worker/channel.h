#pragma once

#include <absl/functional/function_ref.h>

#include <string>

namespace google::protobuf {
class MessageLite;
}

namespace batchloop {

// Messages over a stream socket, each after its length. Not thread-safe.
class Channel {
 public:
  // Takes the socket over.
  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // These return false once the other end is gone.
  bool Send(const google::protobuf::MessageLite& message);
  // `on_timeout` is called each time that the socket's receive timeout passes, if it has one.
  bool Receive(
      google::protobuf::MessageLite& message, absl::FunctionRef<void()> on_timeout = [] {});

 private:
  bool Fill(size_t bytes, absl::FunctionRef<void()> on_timeout);

  int socket_;
  int waits_asleep_ = 0;  // before the next one that polls
  int penalty_ = 0;
  std::string outgoing_;
  std::string incoming_;
  size_t received_ = 0;  // the part of `incoming_` that holds data
};

}  // namespace batchloop
