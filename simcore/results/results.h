#pragma once

#include "simcore/results/file_list.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// What a simulation must record, so that the files that are asked for can be written.
Recording RecordingFor(const ScenarioSpec& options, const ElastiSimFiles& elastisim_files);

// Writes every result file that the scenario asks for. The summary comes last, and also lists the
// files that `sink` has had before.
absl::StatusOr<Summary> WriteAllResults(const RunRecord& run, FileList& sink);

}  // namespace batchloop
