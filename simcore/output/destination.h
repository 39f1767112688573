#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

// What every command asks about a path before it writes there.

namespace batchloop {

// Whether anything has that name, be it a broken link.
bool IsTaken(const std::filesystem::path& path);
// Whether it is a file, and no link to one. We write nothing else.
bool IsPlainFile(const std::filesystem::path& path);

// That the folder can be written to, or created.
absl::Status ExpectWritableFolder(const std::filesystem::path& folder);

// That `path` is none of `inputs`, under any name. `flag` is the one that has chosen the path.
absl::Status ExpectNoInput(const std::filesystem::path& path, std::span<const std::string> inputs,
                           std::string_view flag);

// The refusal to replace a file that we have not written.
absl::Status NotOursError(const std::filesystem::path& path, std::string_view flag);

// `path` itself for the first attempt, then such as "log-2.txt".
std::filesystem::path Numbered(const std::filesystem::path& path, int attempt);

}  // namespace batchloop
