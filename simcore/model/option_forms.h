#pragma once

#include <absl/strings/str_split.h>

#include <cstdint>
#include <string>
#include <vector>

// The ways in which a user can write the value of an option. Each declaration in options.h names
// one. The command and the Python package choose their parsers by it.
namespace batchloop::option {

// On or off. Its flag takes no value.
struct Switch {};
// The name of an input file.
struct File {};
// The names of input files. Its flag may be given several times.
struct Files {};
// Names, which the command separates by commas.
struct Names {};
// Seconds, or a duration such as "15m".
struct Time {};
// A number from 0 to 1, or a percentage.
struct Share {};
// Any number, or a percentage.
struct Factor {};
// Bytes, or a size such as "64G".
struct Size {};
// A share for each class of links, or one for all links between nodes.
struct LinkShare {};
// It has neither a flag nor a Python keyword. Only the protocol and C++ can set it.
struct NoFlag {};

// Any text. `placeholder` stands for the value in --help.
struct Text {
  explicit Text(const char* placeholder) : placeholder(placeholder) {}
  const char* placeholder;
};

// A whole number. The command refuses one outside these bounds, which are both included.
struct Count {
  Count(uint64_t min, uint64_t max) : min(min), max(max) {}
  uint64_t min;
  uint64_t max;
};

// One value of an enum. `choices` has a word for each, in the enum's order and separated by "|". A
// value that users cannot choose has an empty word. The protocol's enum spells the same words in
// capitals: "deep-learning" is GENERATOR_DEEP_LEARNING.
struct Choice {
  Choice(const char* placeholder, const char* choices)
      : placeholder(placeholder), choices(choices) {}
  std::vector<std::string> Words() const { return absl::StrSplit(choices, '|'); }
  const char* placeholder;
  const char* choices;
};

// An end of a span of the workload: a time since the first submission, or a date. The option NAME
// or NAME_seconds has the flag --NAME, and a date goes to the option NAME_date.
struct TimeOrDate {};

// Where --help lists a flag. A command takes the flags of whole sections.
enum Section : uint8_t { kGeneral, kMachine, kWorkload, kGenerator, kFailures, kEnergy };

}  // namespace batchloop::option
