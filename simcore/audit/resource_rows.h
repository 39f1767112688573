#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/node_set.h"

namespace batchloop {

// What the tables of a run say of cores, memory and GPUs. An empty cell for an amount reads as 0.

struct ResourceAmounts {
  double cores = 0;
  double memory = 0;
  double gpus = 0;

  bool operator==(const ResourceAmounts&) const = default;
};

// Rows of machine.csv that follow each other and differ only in their names and ids.
struct HostRows {
  NodeRange ids;
  ResourceAmounts each;
  std::string gpu_type;  // This and the lists are in lower case.
  std::vector<std::string> features;
  std::vector<std::string> partitions;
};

struct RequestRow {
  std::string id;
  uint32_t index = 0;
  double start = 0;  // These two are not numbers if the job has not run.
  double finish = 0;
  ResourceAmounts total;  // asked for, as are the next two
  ResourceAmounts per_node;
  double memory_per_core = 0;
  std::string gpu_type;
  std::string features;
  std::string partition;
  bool exclusive = false;
  ResourceAmounts allocated;
  double suspensions = 0;
  double suspended_time = 0;
};

// A row of allocations.csv, shares.csv or suspensions.csv.
struct HoldingRow {
  std::string id;
  double start = 0;
  double finish = 0;
  NodeSet nodes;
  ResourceAmounts each;
  uint32_t job = 0;    // not in shares.csv
  uint32_t index = 0;  // of the allocation or the suspension
  bool whole_nodes = false;
};

struct ResourceRows {
  std::vector<HostRows> hosts;  // in the order of their ids
  std::vector<RequestRow> jobs;
  std::vector<HoldingRow> allocations;  // These three are in the order of their indices.
  std::vector<HoldingRow> shares;
  std::vector<HoldingRow> suspensions;
};

using TableOpener = absl::FunctionRef<absl::StatusOr<InputFile>(const char* name)>;

absl::StatusOr<ResourceRows> ReadResourceRows(TableOpener open, bool has_shares,
                                              bool has_suspensions);

// The names that commas part in a cell, in lower case.
std::vector<std::string> NamesInCell(const std::string& cell);

}  // namespace batchloop
