#include "simcore/machine/switched_machine.h"

#include "simcore/machine/flat_machine.h"
#include "simcore/machine/node_kinds.h"

namespace batchloop {

namespace {

// The file system is the host after the last node, and hangs on the root.
class SwitchTree final : public Network {
 public:
  SwitchTree(const std::vector<SwitchSpec>& specs, uint32_t nodes)
      : switches_(specs.size()), switch_of_host_(nodes + 1) {
    std::vector<double> nodes_below(specs.size());
    for (auto index = static_cast<uint32_t>(specs.size() - 1); index > 0; --index) {
      const SwitchSpec& spec = specs[index];
      ForEachNode(spec.nodes, [&](uint32_t node) { switch_of_host_[node] = index; });
      nodes_below[index] += spec.nodes.size();
      nodes_below[spec.parent] += nodes_below[index];
      // The hosts cannot fill such a link, so it need not be shared out.
      const double bandwidth = nodes_below[index] * usual_.host_bandwidth;
      switches_[index] = {
          spec.parent, {2 * index, bandwidth, true}, {2 * index + 1, bandwidth, true}};
    }
  }

  absl::StatusOr<Route> Trace(HostId from_host, HostId to_host) override {
    const bool reads = Raw(from_host) == num_nodes();
    const bool writes = Raw(to_host) == num_nodes();
    Route route{2 * usual_.host_latency};
    if (reads || writes)
      route = {usual_.host_latency + kFileSystemLatency, {reads ? &read_ : &write_}};
    uint32_t from = switch_of_host_[Raw(from_host)];
    uint32_t to = switch_of_host_[Raw(to_host)];
    while (from != to) {
      // A parent comes before its children, so the later switch is not where the two meet.
      uint32_t& lower = from > to ? from : to;
      route.links.push_back(from > to ? &switches_[lower].up : &switches_[lower].down);
      if (!reads && !writes) route.latency += usual_.link_latency;
      lower = switches_[lower].parent;
    }
    return route;
  }

  size_t CountNetworkLinks() override { return 2 * (num_nodes() + switches_.size() - 1); }

 private:
  struct Switch {
    uint32_t parent = 0;
    Link up;
    Link down;
  };

  size_t num_nodes() const { return switch_of_host_.size() - 1; }

  Topology usual_;
  Link read_{0, usual_.read_bandwidth, false, LinkRole::kFileSystemRead};
  Link write_{1, usual_.write_bandwidth, false, LinkRole::kFileSystemWrite};
  std::vector<Switch> switches_;
  std::vector<uint32_t> switch_of_host_;
};

}  // namespace

std::shared_ptr<const Machine> MakeSwitchedMachine(const std::string& name,
                                                   const Inventory& inventory) {
  MachineParts parts = MakeFlatMachine(static_cast<uint32_t>(inventory.names.size()))->parts();
  parts.name = name;
  parts.network = std::make_shared<SwitchTree>(inventory.switches, parts.num_nodes);
  for (const SwitchSpec& spec : inventory.switches) {
    if (!spec.nodes.empty()) parts.switches.push_back(spec.nodes);
  }
  EquipNodes(inventory, parts.switches, parts);
  return std::make_shared<const Machine>(std::move(parts));
}

}  // namespace batchloop
