#pragma once

#include <absl/status/statusor.h>

#include "simcore/formats/workloads/logs/cell_reader.h"
#include "simcore/formats/workloads/logs/job_table.h"

namespace batchloop {

// What no single row can tell.
struct TableHabits {
  CellReader cells;
  // If some ids have no dot, one that has is a step. If all have, they are such as "41.head".
  bool dots_mark_steps = false;
  // If most ids have a digit, one that has none is no job's, but such as "Total".
  bool ids_have_digits = false;
};

// Looks through the rows for how they write dates, numbers and ids. Fails if that can be read in
// two ways.
absl::StatusOr<TableHabits> SurveySpelling(const LogTable& table);

}  // namespace batchloop
