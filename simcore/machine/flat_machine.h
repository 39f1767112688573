#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "simcore/machine/machine.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// Equal nodes on a crossbar, with one file system. It needs no SimGrid.
std::shared_ptr<const Machine> MakeFlatMachine(uint32_t nodes, const MachineOptions& options = {});

// The same machine as a SimGrid platform.
std::string FlatMachineXml(uint32_t nodes, const MachineOptions& options = {});

inline constexpr const char* kFlatMachineName = "the flat machine";
inline constexpr const char* kFlatMachineReadLink = "pfs_read";
inline constexpr const char* kFlatMachineWriteLink = "pfs_write";

}  // namespace batchloop
