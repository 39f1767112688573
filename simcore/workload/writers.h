#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

#include "simcore/model/workload.h"

namespace batchloop {

// Each text begins with one of these and the checksum of the rest; see sealed_file.h.
inline constexpr std::string_view kSwfOpening =
    "; Version: 2.2\n; Note: Written by batchloop, crc32 ";
inline constexpr std::string_view kJobListOpening = R"({"note": "Written by batchloop, crc32 )";

// Reading either text again gives the same run.

// What its fields cannot hold goes into notes, except for what it tells of in `losses`. It fails on
// a job with an application or a range of sizes.
absl::StatusOr<std::string> WriteSwf(const Workload& workload, std::vector<std::string>& losses);

// A job list, with each application once.
std::string WriteJobList(const Workload& workload);

}  // namespace batchloop
