#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "simcore/formats/input_source.h"
#include "simcore/model/node_set.h"

namespace batchloop {

// A row of jobs.csv or allocations.csv. A number that it lacks is not a number.
struct ResultRow {
  std::string id;
  double start = 0;
  double finish = 0;
  NodeSet nodes;
  double submission = 0;
  double walltime = 0;
  double least_nodes = 0;
  double most_nodes = 0;
  std::string dependencies;
};

absl::StatusOr<std::vector<ResultRow>> ReadResultRows(const InputFile& file);

}  // namespace batchloop
