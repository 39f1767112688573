#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>

// The file of --scheduler-log. It may also be a pipe or a device, such as /dev/stderr.

namespace batchloop {

// Fails if writing to `path` would replace one of `inputs`, or any file but an earlier kept log.
absl::Status ExpectRoomForLog(const std::string& path, std::span<const std::string> inputs);

absl::Status KeepLog(const std::string& path, std::string_view log);

}  // namespace batchloop
