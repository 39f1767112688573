#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <string>

#include "clients/bridges/common/bridge.h"

namespace batchloop {

using Json = nlohmann::json;

// A scheduler at the other end of a ZeroMQ socket. No call waits for a scheduler that has gone.
class Peer {
 public:
  enum class Kind : uint8_t {
    kBatsim,     // The scheduler binds the socket, and we connect.
    kElastiSim,  // We bind the socket, and the scheduler connects.
  };

  static absl::StatusOr<std::unique_ptr<Peer>> Open(Kind kind, const std::string& url,
                                                    const BridgeContext& context);

  virtual ~Peer() = default;
  virtual absl::Status Send(const Json& message) = 0;
  virtual absl::StatusOr<Json> Receive() = 0;
};

// Runs code that picks a reply apart. What nlohmann-json throws there is the scheduler's fault.
template <typename Reader>
absl::Status ReadingReply(std::string_view part, Reader read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    const std::string_view text = error.what();
    return absl::FailedPreconditionError("the scheduler has sent a malformed " + std::string(part) +
                                         ": " + std::string(text.substr(text.find(' ') + 1)));
  }
}

}  // namespace batchloop
