#pragma once

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/topology.h"

namespace batchloop {

// Reads the description of a generated machine. A fault goes to the value's findings.
Topology ReadTopology(const JsonValue& root);

}  // namespace batchloop
