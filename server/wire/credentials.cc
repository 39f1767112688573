#include "server/wire/credentials.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "simcore/formats/input_source.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 4096;

absl::StatusOr<std::string> ReadSmallFile(const char* flag, const std::string& path) {
  const absl::StatusOr<InputFile> file =
      DiskSource(nullptr, {.input_bytes = 1 << 20}).Read(path, "");
  RETURN_IF_ERROR(Within(flag, file.status()));
  return file->content;
}

}  // namespace

absl::StatusOr<std::string> ReadPemFile(const char* flag, const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadSmallFile(flag, path));
  if (!absl::StrContains(text, "-----BEGIN "))
    return BadInput("{}: {}: expected a PEM file", flag, path);
  return text;
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string token, ReadSmallFile("--token-file", path));
  absl::StripAsciiWhitespace(&token);
  if (token.size() < kShortestToken || token.size() > kLongestToken ||
      !std::all_of(token.begin(), token.end(), absl::ascii_isgraph)) {
    return BadInput("--token-file: {}: expected one word of {} to {} ASCII characters", path,
                    kShortestToken, kLongestToken);
  }
  return token;
}

}  // namespace batchloop
