#include "simcore/machine/flat_machine.h"

#include <fmt/format.h>

#include <utility>

#include "simcore/model/inventory.h"

namespace batchloop {

namespace {

constexpr double kFlopsPerSecond = 1e12;
constexpr double kLinkBytesPerSecond = 12.5e9;
constexpr double kGpuFlopsPerSecond = 100e12;
constexpr double kGpuLinkBytesPerSecond = 100e9;
constexpr double kLinkLatency = 1e-6;
constexpr double kFileSystemBytesPerSecond = 100e9;

class Crossbar final : public Network {
 public:
  explicit Crossbar(uint32_t nodes) : nodes_(nodes) {}

  absl::StatusOr<Route> Trace(HostId from, HostId to) override {
    if (Raw(from) == nodes_) return Route{kLinkLatency + kFileSystemLatency, {&read_}};
    if (Raw(to) == nodes_) return Route{kLinkLatency + kFileSystemLatency, {&write_}};
    return Route{2 * kLinkLatency, {}};
  }

  size_t CountNetworkLinks() override { return size_t{2} * nodes_; }

 private:
  uint32_t nodes_;
  Link read_{0, kFileSystemBytesPerSecond, false, LinkRole::kFileSystemRead};
  Link write_{1, kFileSystemBytesPerSecond, false, LinkRole::kFileSystemWrite};
};

}  // namespace

std::shared_ptr<const Machine> MakeFlatMachine(uint32_t nodes, const MachineOptions& options) {
  HostKind node;
  node.cores = CoresOfFlatNode(options);
  node.gpus = options.gpus;
  node.memory_bytes = static_cast<uint64_t>(options.memory);
  node.gpu_flops_per_second = kGpuFlopsPerSecond;
  node.gpu_link_bytes_per_second = kGpuLinkBytesPerSecond;
  node.flops_per_second = kFlopsPerSecond;
  node.file_servers = {HostId{nodes}};
  node.own_links = {{.bytes_per_second = kLinkBytesPerSecond, .sends = true},
                    {.bytes_per_second = kLinkBytesPerSecond, .receives = true}};
  MachineParts parts;
  parts.name = kFlatMachineName;
  parts.num_nodes = nodes;
  parts.kinds = {node, HostKind{}};
  parts.runs = {{nodes, 0, 0, 0}, {nodes + 1, 1, 1, 1}};
  parts.file_system_capacity = {kFileSystemBytesPerSecond, kFileSystemBytesPerSecond};
  parts.storage = {{"pfs", HostId{nodes}}};
  parts.network = std::make_shared<Crossbar>(nodes);
  return std::make_shared<const Machine>(std::move(parts));
}

std::string ClusterXml(const std::string& id, const std::string& router, NodeRange nodes,
                       const HostKind& kind, double latency) {
  return fmt::format(
      R"(<cluster id="{}" prefix="node" suffix="" radical="{}-{}" speed="{}f" bw="{}Bps" lat="{}s"
         router_id="{}" core="{}">
  <prop id="num_gpus" value="{}"/><prop id="flops_per_gpu" value="{}f"/>
  <prop id="gpu_to_gpu_bw" value="{}Bps"/><prop id="memory" value="{}"/>
</cluster>)",
      id, nodes.begin, nodes.end - 1, kind.flops_per_second,
      kind.own_links.front().bytes_per_second, latency, router, kind.cores, kind.gpus,
      kind.gpu_flops_per_second, kind.gpu_link_bytes_per_second, kind.memory_bytes);
}

std::string FlatMachineXml(uint32_t nodes, const MachineOptions& options) {
  return fmt::format(
      R"(<platform version="4.1"><zone id="machine" routing="Full">
{0}
<zone id="storage" routing="Full">{1}</zone>
<link id="{4}" bandwidth="{2}Bps" latency="{3}s"/>
<link id="{5}" bandwidth="{2}Bps" latency="{3}s"/>
<zoneRoute src="storage" dst="nodes" gw_src="pfs" gw_dst="switch" symmetrical="NO">
  <link_ctn id="{4}"/>
</zoneRoute>
<zoneRoute src="nodes" dst="storage" gw_src="switch" gw_dst="pfs" symmetrical="NO">
  <link_ctn id="{5}"/>
</zoneRoute>
</zone></platform>)",
      ClusterXml("nodes", "switch", {0, nodes}, MakeFlatMachine(nodes, options)->kinds().front(),
                 kLinkLatency),
      kFileServerXml, kFileSystemBytesPerSecond, kFileSystemLatency, kFlatMachineReadLink,
      kFlatMachineWriteLink);
}

}  // namespace batchloop
