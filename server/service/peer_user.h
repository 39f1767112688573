#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <string>

#include "proto/wire/address.h"

namespace batchloop {

// Asks the kernel whose socket is at the other end of an open TCP connection within this machine.
// `peer` is as gRPC names it, such as "ipv4:127.0.0.1:41234". NOT_FOUND if there is no such
// connection to `server`.
absl::StatusOr<uid_t> UserOfPeer(const std::string& peer, const Address& server);

}  // namespace batchloop
