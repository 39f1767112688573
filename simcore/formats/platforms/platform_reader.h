#pragma once

#include <string>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/model/platform_spec.h"

namespace batchloop {

// Reads a SimGrid platform, a slurm.conf or a generated machine, and the files that go with it. It
// needs no SimGrid. `spec` comes with the settings that are not in the file: the order of nodes and
// the file system's links.
absl::Status ReadPlatform(const InputFile& file, InputSource& source, Findings& findings,
                          PlatformSpec& spec);

// The paths of the trace files that ReadPlatform would read, in the order of the text.
std::vector<std::string> ListTraceFiles(const InputFile& file);

}  // namespace batchloop
