#pragma once

#include <string>
#include <vector>

#include "simcore/results/csv_file.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// ElastiSim's table with a row for each change of each node. `names` are cells, by resource id.
void WriteNodeUtilization(const RunRecord& run, const std::vector<std::string>& names,
                          CsvFile& file);

}  // namespace batchloop
