#pragma once

#include <filesystem>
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

// The folder of the parts of batchloop that run in other processes, and the path of one of them.
std::filesystem::path HelperFolder();
absl::StatusOr<std::string> FindHelper(const std::string& name);

}  // namespace batchloop
