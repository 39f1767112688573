#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "simcore/machine/machine.h"
#include "simcore/model/options.h"

namespace batchloop {

// Equal nodes on a crossbar, with one file system. It needs no SimGrid.
std::shared_ptr<const Machine> MakeFlatMachine(uint32_t nodes, const MachineOptions& options = {});

// The same machine as a SimGrid platform.
std::string FlatMachineXml(uint32_t nodes, const MachineOptions& options = {});

// Parts of that XML, which generated machines share. `nodes` have the two links of a flat
// machine's.
std::string ClusterXml(const std::string& id, const std::string& router, NodeRange nodes,
                       const HostKind& kind, double latency);
inline constexpr const char* kFileServerXml =
    R"(<host id="pfs" speed="1f"><prop id="pfs_host" value="true"/></host>)";

inline constexpr double kFileSystemLatency = 100e-6;
inline constexpr const char* kFlatMachineName = "the flat machine";
inline constexpr const char* kFlatMachineReadLink = "pfs_read";
inline constexpr const char* kFlatMachineWriteLink = "pfs_write";

}  // namespace batchloop
