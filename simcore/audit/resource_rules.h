#pragma once

#include <optional>

#include "simcore/audit/audit.h"
#include "simcore/audit/occupancy.h"
#include "simcore/audit/resource_rows.h"

namespace batchloop {

struct ResourceRules {
  uint32_t nodes = 0;
  bool counts_cores = false;  // Then an id is a core, and there are no shares.
  bool oversubscribed = false;
  double time_error = 0;  // relative, as is the next
  double memory_error = 0;
  double warm_start = 0;  // No allocation begins before this time, though a job may have.
};

// Checks that each job has what it has asked for, on nodes that suit it, and that no node gives
// more than it has. Returns nothing if the table of the machine is of no use.
std::optional<MeasuredUses> CheckResources(const ResourceRows& rows, const ResourceRules& rules,
                                           Audit& audit);

}  // namespace batchloop
