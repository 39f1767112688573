#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace batchloop {

// A file of one of Debian's packages, such as "usr/lib/oar", where that is installed or where
// `./dev setup --all` has unpacked it.
std::optional<std::string> FindPackaged(const std::string& path);

// The first of `names` on PATH, or else among the packages' programs.
absl::StatusOr<std::string> FindProgram(const std::vector<std::string>& names);

// The path of a part of batchloop that runs in another process. If it is missing, the error names
// `needs`, the dependency without which it is not built.
absl::StatusOr<std::string> FindHelper(const std::string& name, std::string_view needs);

}  // namespace batchloop
