#pragma once

#include <string>
#include <vector>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/scenario.h"

namespace batchloop {

struct ElastiSimConfig {
  std::string file;  // empty if there is no configuration
  std::string jobs_file;
  std::string platform_file;
  std::vector<std::string> pfs_read_links;
  std::vector<std::string> pfs_write_links;
  std::vector<std::string> runtime_arguments;
  Settings settings;
};

ElastiSimConfig ReadConfig(const InputFile& file, Findings& findings);

}  // namespace batchloop
