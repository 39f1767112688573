#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>

// The file of --scheduler-log. It may also be a pipe or a device, such as /dev/stderr.

namespace batchloop {

// That writing it would replace neither one of `inputs` nor anything but a log that we have kept.
absl::Status ExpectRoomForLog(const std::string& path, std::span<const std::string> inputs);

absl::Status KeepLog(const std::string& path, std::string_view log);

}  // namespace batchloop
