#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "simcore/model/workload.h"

namespace batchloop {

// That `path` names a format, and that writing it would replace neither one of `inputs` nor
// anything but a workload that we have written.
absl::Status ExpectRoomForWorkload(const std::filesystem::path& path,
                                   std::span<const std::string> inputs);

// Writes an SWF log or a job list, by the ending of `path`, which has passed the check above.
// `losses` gets a sentence for each thing that the format cannot hold.
absl::Status WriteWorkloadFile(const Workload& workload, const std::filesystem::path& path,
                               std::vector<std::string>& losses);

}  // namespace batchloop
