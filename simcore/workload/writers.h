#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "simcore/model/scenario.h"

namespace batchloop {

// Each text begins with one of these and the checksum of the rest; see sealed_file.h.
inline constexpr std::string_view kSwfOpening =
    "; Version: 2.2\n; Note: Written by batchloop, crc32 ";
inline constexpr std::string_view kJobListOpening = R"({"note": "Written by batchloop, crc32 )";

// Fails on what SWF cannot say: an application, or a dependency. Names become numbers.
absl::StatusOr<std::string> WriteSwf(const Workload& workload);

// A job list, with each application once.
std::string WriteJobList(const Workload& workload);

}  // namespace batchloop
