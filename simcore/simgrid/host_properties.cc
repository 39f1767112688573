#include "simcore/simgrid/host_properties.h"

#include <fmt/format.h>

#include <cmath>
#include <simgrid/s4u/Host.hpp>
#include <stdexcept>
#include <xbt/parse_units.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "simcore/base/limits.h"
#include "simcore/model/inventory.h"
#include "simcore/simgrid/power_properties.h"

namespace batchloop {

namespace {

using simgrid::s4u::Host;

bool ReadFlag(const Host& host, const char* key) {
  const char* value = host.get_property(key);
  bool flag = false;
  if (value != nullptr && !absl::SimpleAtob(absl::StripAsciiWhitespace(value), &flag)) {
    RefuseProperty(host, key, "true or false");
  }
  return flag;
}

// Not a number if the property is missing or unreadable.
double WithUnit(const char* value, decltype(xbt_parse_get_speed)* parse) {
  if (value == nullptr) return std::nan("");
  try {
    return parse("", 0, std::string(absl::StripAsciiWhitespace(value)), "");
  } catch (const std::exception&) {
    return std::nan("");  // the caller says what it expected, which SimGrid's message does not
  }
}

double BandwidthIn(const Host& host, const char* key, const char* value) {
  const double bandwidth = WithUnit(value, xbt_parse_get_bandwidth);
  if (!(bandwidth > 0 && std::isfinite(bandwidth)))
    RefuseProperty(host, key, "a bandwidth such as 5GBps");
  return bandwidth;
}

double ReadBandwidth(const Host& host, const char* key) {
  return BandwidthIn(host, key, host.get_property(key));
}

MemorySpec ReadMemory(const Host& host) {
  MemorySpec memory;
  const char* sockets = host.get_property("sockets");
  if (sockets != nullptr && !(absl::SimpleAtoi(sockets, &memory.sockets) && memory.sockets >= 1 &&
                              memory.sockets <= limits::kSockets)) {
    RefuseProperty(host, "sockets", fmt::format("a whole number from 1 to {}", limits::kSockets));
  }
  if (const char* list = host.get_property("memory_bandwidth")) {
    for (const auto part : absl::StrSplit(list, absl::ByAnyChar(",;"), absl::SkipWhitespace()))
      memory.socket_bandwidths.push_back(
          BandwidthIn(host, "memory_bandwidth", std::string(part).c_str()));
  }
  if (host.get_property("core_memory_bandwidth") != nullptr)
    memory.core_bandwidth = ReadBandwidth(host, "core_memory_bandwidth");
  return memory;
}

void ReadGpus(const Host& host, HostKind& kind) {
  const char* count = host.get_property("num_gpus");
  if (count == nullptr) return;
  if (!absl::SimpleAtoi(count, &kind.gpus) || kind.gpus > limits::kGpusPerNode) {
    RefuseProperty(host, "num_gpus",
                   fmt::format("a whole number from 0 to {}", limits::kGpusPerNode));
  }
  if (kind.gpus == 0) return;
  if (const char* type = host.get_property("gpu_type"))
    kind.gpu_type = std::string(absl::StripAsciiWhitespace(type));
  kind.gpu_flops_per_second = WithUnit(host.get_property("flops_per_gpu"), xbt_parse_get_speed);
  if (!(kind.gpu_flops_per_second > 0))
    RefuseProperty(host, "flops_per_gpu", "a speed such as 500Gf");
  if (kind.gpus > 1) kind.gpu_link_bytes_per_second = ReadBandwidth(host, "gpu_to_gpu_bw");
}

BurstBuffer ReadBurstBuffer(const Host& host) {
  BurstBuffer buffer{ReadBandwidth(host, "bb_read_bw"), ReadBandwidth(host, "bb_write_bw"),
                     ReadFlag(host, "wide_striping")};
  if (buffer.wide_striping && host.get_property("flops_per_byte") != nullptr) {
    buffer.flops_per_byte = WithUnit(host.get_property("flops_per_byte"), xbt_parse_get_speed);
    if (!(buffer.flops_per_byte >= 0))
      RefuseProperty(host, "flops_per_byte", "an amount such as 2f");
  }
  return buffer;
}

}  // namespace

void RefuseProperty(const Host& host, const char* key, std::string_view expected) {
  const char* value = host.get_property(key);
  throw std::invalid_argument(
      fmt::format("host \"{}\", property \"{}\": expected {}, found {}", host.get_name(), key,
                  expected, value != nullptr ? fmt::format("\"{}\"", value) : "nothing"));
}

HostRole ReadRole(const Host& host) {
  if (const char* text = host.get_property("role")) {
    const std::string role = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
    if (role == "master") return HostRole::kBatchSystem;
    if (role == "storage") return HostRole::kFileServer;
  } else if (host.get_name() == "master_host") {
    return HostRole::kBatchSystem;
  }
  if (ReadFlag(host, "batch_system")) return HostRole::kBatchSystem;
  return ReadFlag(host, "pfs_host") ? HostRole::kFileServer : HostRole::kNode;
}

std::vector<std::string> ReadTargetNames(const Host& host) {
  std::vector<std::string> names;
  if (const char* list = host.get_property("pfs_targets")) {
    for (const auto name : absl::StrSplit(list, absl::ByAnyChar(",;"), absl::SkipWhitespace())) {
      names.emplace_back(absl::StripAsciiWhitespace(name));
    }
  }
  return names;
}

std::vector<std::string> ReadNames(const Host& host, const char* key) {
  const char* list = host.get_property(key);
  return SplitNames(list != nullptr ? list : "");
}

HostKind ReadHostKind(const Host& host, const std::vector<HostId>& file_servers,
                      const HostFinder& find_host) {
  HostKind kind;
  kind.flops_per_second = host.get_speed();
  kind.cores = host.get_core_count();
  kind.power = ReadPowerProfile(host);
  // Work is measured at this speed, so it cannot be that of a sleep.
  if (const auto state = kind.power.WorkingState())
    kind.flops_per_second = kind.power.states[*state].flops_per_second;
  ReadGpus(host, kind);
  kind.memory = ReadMemory(host);
  // The reader of the platform has warned of a value that is no size.
  if (const char* size = host.get_property("memory"))
    kind.memory_bytes = ParseNodeMemory(size).value_or(0);
  kind.features = ReadNames(host, "features");
  if (ReadFlag(host, "node_local_bb")) kind.burst_buffer = ReadBurstBuffer(host);
  for (const std::string& name : ReadTargetNames(host)) {
    const std::optional<HostId> target = find_host(name);
    if (!target) RefuseProperty(host, "pfs_targets", "names of the platform's hosts");
    kind.file_servers.push_back(*target);
  }
  if (kind.file_servers.empty()) kind.file_servers = file_servers;
  return kind;
}

}  // namespace batchloop
