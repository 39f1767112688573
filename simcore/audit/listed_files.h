#pragma once

#include <string>

#include "simcore/audit/audit.h"
#include "simcore/formats/text/json_reader.h"

namespace batchloop {

// Compares the files of `folder` with `listed`, the "files" of its summary. It adds those that are
// missing or damaged to the violations, and notes those that another program has saved again.
void CheckListedFiles(const std::string& folder, const JsonValue& listed, InputSource& source,
                      Audit& audit);

}  // namespace batchloop
