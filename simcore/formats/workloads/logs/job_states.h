#pragma once

#include <optional>
#include <string_view>

#include "simcore/model/job.h"

namespace batchloop {

enum class Stage : uint8_t { kEnded, kRunning, kNeverStarted };

struct LoggedState {
  Stage stage = Stage::kEnded;
  Ending ending = Ending::kSuccess;
};

// Slurm's states, also cut short or as codes, and the words of other resource managers.
std::optional<LoggedState> ReadState(std::string_view word);

// The same, or one of the numbers that Slurm's database has for them.
std::optional<LoggedState> ReadSlurmdbdState(std::string_view word);

// For formats that tell only whether a job failed, and whether that was by SIGTERM or SIGKILL.
Ending EndingOfExit(bool failed, bool killed, double run_time, std::optional<double> limit);

}  // namespace batchloop
