#pragma once

#include <optional>
#include <span>

#include "simcore/audit/audit.h"
#include "simcore/audit/occupancy.h"
#include "simcore/audit/result_rows.h"
#include "simcore/formats/text/json_reader.h"

namespace batchloop {

struct Tables {
  std::span<const ResultRow> jobs;
  std::span<const ResultRow> allocations;
  // Only in a run that has resources.
  std::span<const HoldingRow> suspensions;
  std::optional<MeasuredUses> uses;
};

// Works out the figures of `summary` that the tables determine, and adds each that differs to the
// violations. Unless they are `exact`, the tables may have lost digits in a spreadsheet.
void CheckTotals(const JsonValue& summary, const Tables& tables, bool exact, Audit& audit);

// The time at which a run has taken over jobs, or 0 if it has begun on an empty machine.
double WarmStartOf(const JsonValue& summary);

}  // namespace batchloop
