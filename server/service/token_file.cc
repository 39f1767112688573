#include "server/service/token_file.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "proto/wire/credentials.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Enough for a few platforms at once, however many tokens there are.
constexpr uint64_t kLeastShareOfWorkers = 4;

// A message never repeats a word of the file, which might be a token in the wrong place.
absl::Status ApplySetting(const std::string& word, const Account& whole, Account& account) {
  const std::pair<std::string, std::string> setting =
      absl::StrSplit(absl::StrReplaceAll(absl::AsciiStrToLower(word), {{"_", "-"}}), '=');
  const auto set = [&]<typename Number>(Number& limit, uint64_t most) {
    uint64_t value = 0;
    if (!absl::SimpleAtoi(setting.second, &value) || value > most) {
      return BadInput("{}: expected a whole number{}", setting.first,
                      most < UINT64_MAX ? fmt::format(" up to the server's own {}", most) : "");
    }
    limit = static_cast<Number>(value);
    return absl::OkStatus();
  };
  const std::string& name = setting.first;
  if (name == "max-simulations") return set(account.max_simulations, whole.max_simulations);
  if (name == "max-workers") return set(account.max_workers, whole.max_workers);
  if (name == "max-stored-bytes") return set(account.max_stored_bytes, UINT64_MAX);
  if (name == "max-input-bytes") return set(account.limits.input_bytes, whole.limits.input_bytes);
  if (name == "max-nodes") return set(account.limits.nodes, whole.limits.nodes);
  if (name == "max-jobs") return set(account.limits.jobs, whole.limits.jobs);
  if (absl::AsciiStrToLower(word) == "admin") {
    account.administrator = true;
    return absl::OkStatus();
  }
  return BadInput(
      "after the token, expected admin, max-simulations=N, max-workers=N, max-stored-bytes=N, "
      "max-input-bytes=N, max-nodes=N or max-jobs=N");
}

}  // namespace

absl::StatusOr<std::vector<Token>> ReadTokens(const std::string& path, const Account& whole) {
  ASSIGN_OR_RETURN(const std::vector<TokenLine> lines, ReadTokenLines(path));
  if (lines.front().name.empty())
    return std::vector<Token>{
        {lines.front().secret, {.administrator = true, .limits = whole.limits}}};
  // Unless the file says otherwise, nobody can use up what the others need.
  const Account share{
      .limits = whole.limits,
      .max_simulations = std::max<uint64_t>(1, whole.max_simulations / lines.size()),
      .max_workers = std::max(kLeastShareOfWorkers, whole.max_workers / lines.size())};
  std::vector<Token> tokens;
  absl::flat_hash_set<std::string> names;
  absl::flat_hash_set<std::string> secrets;
  for (const TokenLine& line : lines) {
    const std::string place = fmt::format("--token-file: {}:{}", path, line.number);
    if (!names.insert(line.name).second || !secrets.insert(line.secret).second)
      return BadInput("{}: an earlier line has the same name or the same token", place);
    Account& account = tokens.emplace_back(Token{line.secret, share}).account;
    account.name = line.name;
    for (const std::string& word : line.settings)
      RETURN_IF_ERROR(WithContext(place, ApplySetting(word, whole, account)));
  }
  return tokens;
}

}  // namespace batchloop
