#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace batchloop {

// A kind of single file that a command writes. It begins with `opening` and the checksum of all
// that follows, so that a later command knows it as ours, and as unchanged.
struct SealedKind {
  std::string_view flag;  // the one that names such a file
  std::string_view opening;
  // Knows the files of this kind from before they had a seal, if that can be done.
  bool (*is_unsealed_ours)(const std::filesystem::path&) = nullptr;
};

// `rest` with the opening and its checksum in front.
std::string Seal(std::string_view opening, std::string_view rest);

// The same for a summary.json, indented by two: the checksum becomes its first key.
std::string SealSummary(std::string_view json);
// Other line ends are no change.
bool IsUnchangedSummary(std::string_view text);

// That `path` can be written: it is free or holds our file of this kind, and is none of `inputs`.
absl::Status ExpectReplaceable(const std::filesystem::path& path, const SealedKind& kind,
                               std::span<const std::string> inputs);

// Writes a text from Seal() whole or not at all, and touches no other file. If `path` has become
// somebody else's, the text gets a free name beside it, and the error tells which.
absl::Status WriteSealedFile(const std::filesystem::path& path, const SealedKind& kind,
                             std::string_view text);

}  // namespace batchloop
