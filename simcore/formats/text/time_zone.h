#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>

namespace batchloop {

// By a name such as "Europe/Paris". The empty name is UTC.
std::optional<absl::TimeZone> FindTimeZone(const std::string& name);

}  // namespace batchloop
