#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "server/hosting/tenant.h"

namespace batchloop {

struct Token {
  std::string secret;
  Account account;
};

// Reads a server's tokens; docs/operations.md has the format. `whole` has the server's limits. A
// lone token without a name is an administrator's.
absl::StatusOr<std::vector<Token>> ReadTokens(const std::string& path, const Account& whole);

}  // namespace batchloop
