#pragma once

#include <span>

#include "simcore/audit/audit.h"
#include "simcore/audit/result_rows.h"
#include "simcore/formats/text/json_reader.h"

namespace batchloop {

// Works out the figures of `summary` that the tables determine, and adds each that differs to the
// violations. Unless they are `exact`, the tables may have lost digits in a spreadsheet.
void CheckTotals(const JsonValue& summary, std::span<const ResultRow> jobs,
                 std::span<const ResultRow> allocations, bool exact, Audit& audit);

}  // namespace batchloop
