#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/workload.h"

namespace batchloop {

// Reads a table with the columns start, end, nodes and kind. The result is in the order of starts.
// Its nodes are hosts, of which the machine has `num_hosts`. Its times are on the clock of the
// workload that has `calendar`.
absl::StatusOr<std::vector<Outage>> ReadOutages(const InputFile& file, uint32_t num_hosts,
                                                const Calendar& calendar);

}  // namespace batchloop
