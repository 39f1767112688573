#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "simcore/results/run_record.h"

// How a run was made, as summary.json tells it. Results are passed on, so a file is named without
// its folder.

namespace batchloop {

inline std::string WithoutFolder(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

// Adds `version`, `inputs` and `options`, and a null `scheduler`, which only the client can name.
void AddProvenance(const RunRecord& run, nlohmann::ordered_json& summary);

// An entry of `inputs`. `option` is empty for a file that another file names.
nlohmann::ordered_json InputAsJson(const InputDigest& input, std::string_view option);

}  // namespace batchloop
