#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>

namespace batchloop {

// The files of one build of Slurm.
struct SlurmInstallation {
  // `root` is the prefix that Slurm was configured with, or a folder into which its packages were
  // unpacked. If it is empty, Slurm is the one of the slurmctld on PATH or of the system. The error
  // tells how to get what is missing.
  static absl::StatusOr<SlurmInstallation> Find(const std::string& root);

  std::filesystem::path slurmctld;
  std::filesystem::path plugins;  // the folder of libslurmfull.so
  // These three may be missing, and are then empty.
  std::filesystem::path slurmdbd;
  std::filesystem::path sacctmgr;
  std::filesystem::path headers;  // the folder that has slurm/slurm.h
};

// The releases with which the tests of the bridge have run.
inline constexpr std::string_view kTestedSlurms[] = {"22.05", "24.11", "26.05"};
// `version` is such as "24.11.5".
bool IsTestedSlurm(std::string_view version);

}  // namespace batchloop
