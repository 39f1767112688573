#pragma once

#include <absl/status/statusor.h>

#include <string>

namespace batchloop {

inline constexpr const char* kAuthorizationKey = "authorization";
inline constexpr const char* kReasonKey = "batchloop-reason";

// A certificate or a key. `flag` is for messages.
absl::StatusOr<std::string> ReadPemFile(const char* flag, const std::string& path);

// The token in a file, less the white space around it.
absl::StatusOr<std::string> ReadTokenFile(const std::string& path);

}  // namespace batchloop
