#include "simcore/formats/text/time_zone.h"

namespace batchloop {

std::optional<absl::TimeZone> FindTimeZone(const std::string& name) {
  absl::TimeZone zone;
  // The library takes a path too, and an input may not have us open one.
  const bool is_name =
      !name.starts_with('/') && !name.starts_with("file:") && name.find('.') == std::string::npos;
  if (name.empty() || (is_name && absl::LoadTimeZone(name, &zone))) return zone;
  return std::nullopt;
}

}  // namespace batchloop
