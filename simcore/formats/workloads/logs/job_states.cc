#include "simcore/formats/workloads/logs/job_states.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>
#include <vector>

#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

struct Spellings {
  LoggedState state;
  std::vector<std::string_view> stems;  // anywhere in the word
  std::vector<std::string_view> codes;  // the whole word
};

// The first that matches counts, since Batsim writes COMPLETED_FAILED and Slurm REQUEUED and
// SUSPENDED.
const std::vector<Spellings>& AllSpellings() {
  static const auto* const spellings = new std::vector<Spellings>{
      {{.ending = Ending::kTimeout}, {"timeout", "timed", "time_out", "walltime"}, {"to"}},
      {{.ending = Ending::kFailure},
       {"fail", "error", "out_of_m", "unsuccess"},
       {"f", "nf", "bf", "oom", "exit"}},
      {{.ending = Ending::kCancellation},
       {"cancel", "kill", "preempt", "deadline", "requeue", "revoke", "abort"},
       {"ca", "pr", "dl", "rq", "rv"}},
      {{.stage = Stage::kRunning}, {"runn", "susp"}, {"r", "run", "s"}},
      {{.stage = Stage::kNeverStarted}, {"pend", "queued", "waiting", "reject"}, {"pd"}},
      {{},
       {"complet", "success", "succeed", "finish", "resiz", "terminated"},
       {"cd", "cg", "rs", "done", "pass", "ok"}}};
  return *spellings;
}

}  // namespace

std::optional<LoggedState> ReadState(std::string_view word) {
  // "CANCELLED by" may be followed by a user's name.
  const std::string lower = absl::AsciiStrToLower(std::string(word.substr(0, word.find(" by "))));
  const auto has = [&lower](std::string_view stem) {
    return lower.find(stem) != std::string::npos;
  };
  for (const Spellings& known : AllSpellings()) {
    if (std::ranges::any_of(known.stems, has) || std::ranges::count(known.codes, lower) > 0)
      return known.state;
  }
  return std::nullopt;
}

std::optional<LoggedState> ReadSlurmdbdState(std::string_view word) {
  constexpr std::string_view kStates[] = {"pd", "r",  "s",  "cd", "ca", "f",
                                          "to", "nf", "pr", "bf", "dl", "oom"};
  constexpr double kRequeued = 1024;  // a flag, beside the state in the lowest byte
  const double number = ReadNumber(word).value_or(-1);
  if (number == kRequeued) return ReadState("rq");
  return ReadState(number >= 0 && number < std::size(kStates) ? kStates[static_cast<size_t>(number)]
                                                              : word);
}

Ending EndingOfExit(bool failed, bool killed, double run_time, std::optional<double> limit) {
  if (!failed) return Ending::kSuccess;
  if (limit > 0 && run_time >= *limit) return Ending::kTimeout;
  return killed ? Ending::kCancellation : Ending::kFailure;
}

}  // namespace batchloop
