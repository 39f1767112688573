#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "simcore/machine/machine.h"

namespace batchloop {

// Equal nodes on a crossbar, with one file system. It needs no SimGrid.
std::shared_ptr<const Machine> MakeFlatMachine(uint32_t nodes);

// The same machine as a SimGrid platform.
std::string FlatMachineXml(uint32_t nodes);

inline constexpr const char* kFlatMachineName = "the flat machine";
inline constexpr const char* kFlatMachineReadLink = "pfs_read";
inline constexpr const char* kFlatMachineWriteLink = "pfs_write";

}  // namespace batchloop
