#pragma once

#include <string>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

bool IsBatsimWorkload(const JsonValue& root);

// Reads a workload of Batsim 4 or 5. Faults go to the findings of `root`.
Workload ReadBatsimWorkload(const std::string& file, const JsonValue& root);

}  // namespace batchloop
