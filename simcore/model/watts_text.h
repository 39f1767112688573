#pragma once

#include <string_view>

#include "absl/status/statusor.h"

namespace batchloop {

// A number of watts, perhaps followed by W, kW or MW.
absl::StatusOr<double> ParseWatts(std::string_view text);

}  // namespace batchloop
