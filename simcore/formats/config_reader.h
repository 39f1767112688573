#pragma once

#include <string>
#include <vector>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/scenario.h"
#include "simcore/output/elastisim_files.h"

namespace batchloop {

// What an ElastiSim configuration says that is not for the simulation, but for the writers of
// results and for the bridge to ElastiSim's schedulers.
struct ElastiSimExtras {
  ElastiSimFiles files;
  std::string scheduler_url;  // where an ElastiSim scheduler connects
};

// The keys whose values name other files.
inline constexpr const char* kJobsFileKey = "jobs_file";
inline constexpr const char* kPlatformFileKey = "platform_file";

struct ElastiSimConfig {
  std::string file;  // empty if there is no configuration
  std::string jobs_file;
  std::string platform_file;
  std::vector<std::string> pfs_read_links;
  std::vector<std::string> pfs_write_links;
  Settings settings;  // Its `options` have only what the configuration sets.
  ElastiSimExtras extras;
};

ElastiSimConfig ReadConfig(const InputFile& file, Findings& findings);

}  // namespace batchloop
