#pragma once

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/platform_spec.h"

namespace batchloop {

// Reads the description of a generated machine. A fault goes to the value's findings.
void ReadGeneratedMachine(const JsonValue& root, PlatformSpec& spec);

}  // namespace batchloop
