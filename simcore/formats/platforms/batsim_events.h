#pragma once

#include <absl/status/statusor.h>

#include <string_view>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/outage.h"

namespace batchloop {

// Whether the text begins as JSON objects do, one on each line or all in a list.
bool LooksLikeBatsimEvents(std::string_view text);

// Reads Batsim's external events. A host is drained from a machine_unavailable to its next
// machine_available, or for ever. Any other event is an error, and so is one that changes nothing
// for one of its hosts. The result is in the order of starts. The machine has `num_hosts` hosts.
absl::StatusOr<std::vector<Outage>> ReadBatsimEvents(const InputFile& file, uint32_t num_hosts);

}  // namespace batchloop
