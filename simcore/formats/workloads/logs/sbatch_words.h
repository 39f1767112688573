#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace batchloop {

// The syntax of sbatch's command line. sbatch_options.h has its meaning.

// Splits at blanks, but not inside quotes, which it takes off. A quote that is never closed is
// ordinary text.
std::vector<std::string> SplitCommand(std::string_view command);

// The words of each part of a heterogeneous job, between the words ":". There is one part or more.
std::vector<std::span<const std::string>> SplitIntoParts(std::span<const std::string> words);

// What an option does to scheduling.
enum class OptionEffect : uint8_t {
  kNone,      // such as --output
  kRead,      // We read its value.
  kTiming,    // It changes when or how many jobs are queued, which a log shows by itself.
  kShaping,   // It changes the CPUs that a job gets, which a log shows too. Slurm honours it.
  kOrdering,  // It changes a job's turn, which a log shows too. Slurm honours it.
  kForSlurm,  // It asks for something that only Slurm knows of.
  kPlacing,   // It asks for something that the model lacks.
  kUnknown,
};

struct SbatchOption {
  std::string_view name;  // the whole long name without its dashes; if it is unknown, as written
  std::string_view value;
  OptionEffect effect = OptionEffect::kUnknown;
  bool is_long = true;  // as it was written
  // Whether a word that is no option has come before it. That is usually the job's script, whose
  // own arguments follow.
  bool follows_script = false;
};

// The options among the words that follow the command's name. They point into `words`.
std::vector<SbatchOption> FindSbatchOptions(std::span<const std::string> words);

}  // namespace batchloop
