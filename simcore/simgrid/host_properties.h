#pragma once

#include <functional>
#include <optional>
#include <string>

#include "simcore/machine/machine.h"

namespace simgrid::s4u {
class Host;
}

namespace batchloop {

// Reading the <prop> tags of a host: those of ElastiSim and Batsim, and our own. These throw
// std::invalid_argument, as SimGrid does, so call them under GuardSimGrid.

[[noreturn]] void RefuseProperty(const simgrid::s4u::Host& host, const char* key,
                                 std::string_view expected);

enum class HostRole : uint8_t { kNode, kFileServer, kBatchSystem };

HostRole ReadRole(const simgrid::s4u::Host& host);

// The host that has a name, if any.
using HostFinder = std::function<std::optional<HostId>(const std::string&)>;

// All but the own links. `file_servers` serve a host that names no targets.
HostKind ReadHostKind(const simgrid::s4u::Host& host, const std::vector<HostId>& file_servers,
                      const HostFinder& find_host);

// The names in a property such as "ib, rome", sorted.
std::vector<std::string> ReadNames(const simgrid::s4u::Host& host, const char* key);

// The hosts named by the property pfs_targets.
std::vector<std::string> ReadTargetNames(const simgrid::s4u::Host& host);

}  // namespace batchloop
