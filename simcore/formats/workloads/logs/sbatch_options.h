#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>

#include "simcore/formats/workloads/logs/job_account.h"

namespace batchloop {

// What sbatch's options ask for. docs/logs.md lists them.

// Fills the record of a job that has only these options to tell of it. `words` follow the command's
// name. `name` becomes that of --job-name. It fails on a value that sbatch would refuse.
absl::Status ReadSbatchOptions(std::span<const std::string> words, JobAccount& record,
                               std::string& name);

// Adds the dependencies and the resources that the record lacks, from a command such as
// "sbatch -d afterok:7 --exclusive job.sh". The record must have its size already. If it
// `has_tres`, what follows the command of --wrap is more likely meant for that command.
void CompleteFromSubmitLine(std::string_view line, bool has_tres, JobAccount& record);

// The type in a list of generic resources such as "gpu:v100:2" or "cpu=4,gres/gpu:v100=2". It is
// empty unless the list names just one.
std::string GpuTypeIn(std::string_view list);

}  // namespace batchloop
