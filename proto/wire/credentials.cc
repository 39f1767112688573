#include "proto/wire/credentials.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 4096;
constexpr size_t kLongestName = 48;

absl::StatusOr<std::string> ReadSmallFile(const char* flag, const std::string& path) {
  const absl::StatusOr<InputFile> file =
      DiskSource(nullptr, {.input_bytes = 1 << 20}).Read(path, "");
  RETURN_IF_ERROR(WithContext(flag, file.status()));
  return file->content;
}

bool IsToken(const std::string& word) {
  return word.size() >= kShortestToken && word.size() <= kLongestToken &&
         std::all_of(word.begin(), word.end(), absl::ascii_isgraph);
}

bool IsName(const std::string& word) {
  return word.size() <= kLongestName && std::all_of(word.begin(), word.end(), [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains("-_.@", c);
         });
}

std::vector<std::string> WordsOf(const std::string& text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
}

}  // namespace

absl::StatusOr<std::string> ReadPemFile(const char* flag, const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadSmallFile(flag, path));
  if (!absl::StrContains(text, "-----BEGIN "))
    return BadInput("{}: {}: expected a PEM file", flag, path);
  return text;
}

absl::StatusOr<std::vector<TokenLine>> ReadTokenLines(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile("--token-file", path));
  if (const auto words = WordsOf(text); words.size() == 1 && IsToken(words.front()))
    return std::vector<TokenLine>{{.secret = words.front()}};
  const std::string token =
      fmt::format("one word of {} to {} ASCII characters", kShortestToken, kLongestToken);
  std::vector<TokenLine> lines;
  size_t number = 0;
  const std::string unix_text = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  for (const auto line : absl::StrSplit(unix_text, '\n')) {
    ++number;
    std::vector<std::string> words = WordsOf(std::string(line));
    words.erase(std::find_if(words.begin(), words.end(),
                             [](const std::string& word) { return word.starts_with('#'); }),
                words.end());
    if (words.empty()) continue;
    if (words.size() < 2 || !IsName(words[0]) || !IsToken(words[1])) {
      return BadInput(
          "--token-file: {}:{}: expected a name of up to {} letters, digits and -_.@, a blank and "
          "a "
          "token, or a file with nothing but one token; a token is {}",
          path, number, kLongestName, token);
    }
    lines.push_back({number, words[0], words[1], {words.begin() + 2, words.end()}});
  }
  if (lines.empty()) return BadInput("--token-file: {}: expected a token: {}", path, token);
  return lines;
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::vector<TokenLine> lines, ReadTokenLines(path));
  if (lines.size() == 1) return lines.front().secret;
  return BadInput("--token-file: {}: expected your own token alone, found {}", path, lines.size());
}

}  // namespace batchloop
