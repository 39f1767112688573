#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace batchloop {

// Where a server listens.
struct Address {
  std::string socket_path;  // if not empty, in place of a host and a port
  std::string host;         // an IPv6 address keeps its brackets
  uint16_t port = 0;

  // Reads "unix:PATH", "HOST:PORT", or ":PORT" and "PORT" for loopback.
  static absl::StatusOr<Address> Parse(const std::string& text);

  // Whether only this machine can reach it.
  bool IsLocal() const;
  std::string ToString() const;
};

}  // namespace batchloop
