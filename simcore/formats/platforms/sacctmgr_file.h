#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/text/input_source.h"

namespace batchloop {

// One command of sacctmgr that changes Slurm's database.
struct SacctmgrCommand {
  std::string origin;  // FILE:LINE
  std::string verb;    // "add", "modify" or "delete"
  std::string entity;  // "cluster", "qos", "account", "user", or another word in small letters
  std::vector<std::string> names;  // in small letters, as Slurm stores them
  // These two have words such as "qos+=high", without their quotes.
  std::vector<std::string> conditions;  // what else selects the records to modify or delete
  std::vector<std::string> settings;

  bool Is(std::string_view a_verb, std::string_view an_entity) const {
    return verb == a_verb && entity == an_entity;
  }
  // The arguments of sacctmgr.
  std::vector<std::string> Words() const;
};

// Whether `word` is KEY=VALUE with this key, which may be cut to as few as `shortest` letters.
bool HasSacctmgrKey(std::string_view word, std::string_view key, size_t shortest);

// The items of the lists that `words` give for such a key, in small letters.
std::vector<std::string> SacctmgrValues(const std::vector<std::string>& words, std::string_view key,
                                        size_t shortest);

// Checks a script for sacctmgr, the output of `sacctmgr dump`, or a mix of both, and returns a text
// that needs no other file: the lines of each dump that it loads are in place of that command. A
// comment above each line tells where it is from.
absl::StatusOr<std::string> JoinSacctmgrFiles(const InputFile& file, InputSource& source);

// Reads such a text. A dump's lines become the commands that have the same effect on an empty
// database. Commands that only print are left out.
absl::StatusOr<std::vector<SacctmgrCommand>> ReadSacctmgrFile(const InputFile& file,
                                                              std::vector<std::string>& warnings);

}  // namespace batchloop
