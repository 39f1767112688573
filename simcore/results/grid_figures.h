#pragma once

#include "simcore/model/summary.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/run_record.h"

// Grams and cost. A figure is left out unless its series covers all the time that it is about.

namespace batchloop {

void AddGridFigures(const RunRecord& run, Summary& summary);

// The columns of jobs.csv, one for each series that the run has.
void WriteGridHeader(const RunRecord& run, CsvFile& file);
void WriteGridCells(const RunRecord& run, const JobRecord& record, CsvFile& file);

}  // namespace batchloop
