#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

namespace batchloop {

inline constexpr const char* kAuthorizationKey = "authorization";
inline constexpr const char* kReasonKey = "batchloop-reason";

// A certificate or a key. `flag` is for messages.
absl::StatusOr<std::string> ReadPemFile(const char* flag, const std::string& path);

struct TokenLine {
  size_t number = 0;
  std::string name;  // empty if the file is a token and nothing else
  std::string secret;
  std::vector<std::string> settings;
};

// At least one.
absl::StatusOr<std::vector<TokenLine>> ReadTokenLines(const std::string& path);
// A client's token: the only one in its file.
absl::StatusOr<std::string> ReadTokenFile(const std::string& path);

}  // namespace batchloop
