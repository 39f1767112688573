#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>

#include "clients/bridges/common/enclosure.h"
#include "clients/bridges/slurm/installation.h"

// The adapter is the part of the bridge that depends on Slurm's version. It is compiled from the
// sources in adapter/, apart from the command, for one installation.
namespace batchloop {

inline constexpr const char* kSlurmAgent = "slurm_agent";
inline constexpr const char* kSlurmNodes = "libslurm_nodes.so";

// Who finds a kept adapter: this user, or everybody who runs this installation of batchloop.
enum class AdapterUsers : uint8_t { kOne, kAll };

// Puts its two files into the enclosure: a kept adapter if there is one, or else a new one.
absl::Status ProvideAdapter(const SlurmInstallation& slurm, const std::string& version,
                            Enclosure& enclosure);

void CopyAdapter(const Enclosure& from, const Enclosure& to);

// Keeps the enclosure's adapter, so that later runs need no compiler. Returns its folder.
absl::StatusOr<std::filesystem::path> KeepAdapter(const SlurmInstallation& slurm,
                                                  const std::string& version,
                                                  const Enclosure& enclosure, AdapterUsers users);

}  // namespace batchloop
