#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/outage_series.h"
#include "simcore/model/workload.h"

namespace batchloop {

struct OutageTable {
  std::vector<Outage> outages;  // in the order of their starts
  std::vector<OutageSeries> series;
};

// The hosts of a machine. Without `names`, they are "node0" and so on.
struct HostNames {
  uint32_t count = 0;
  std::span<const std::string> names;
};

// Reads a table with the columns start, end, nodes and kind, and perhaps every and until. Its nodes
// are hosts. Its times are on the clock of the workload that has `calendar`.
absl::StatusOr<OutageTable> ReadOutages(const InputFile& file, HostNames hosts,
                                        const Calendar& calendar);

}  // namespace batchloop
