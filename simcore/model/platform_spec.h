#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simcore/model/inventory.h"
#include "simcore/model/topology.h"

namespace batchloop {

// The structure of one <cluster>, where no other part of the platform reaches into its links.
struct ClusterSpec {
  std::string zone;
  // So many consecutive hosts hang on one switch, each by links that carry its traffic alone.
  uint32_t hosts_per_switch = 0;
  // Hosts on one switch send over the same links if their positions are equal modulo this.
  uint32_t sender_period = 1;
  // Whether the route to a host is the route to its switch. In a fat tree it is not.
  bool receives_by_switch = true;
  // What schedulers see: the hosts on an edge switch, and in a group or pod. 0 for no such thing.
  uint32_t switch_width = 0;
  uint32_t group_width = 0;

  bool operator==(const ClusterSpec&) const = default;
};

// A SimGrid platform that has been read and made safe to hand to SimGrid, or a machine that needs
// no SimGrid.
struct PlatformSpec {
  std::string file;  // for messages
  // One tag on each line. A trace file's name is replaced by TracePlaceholder(its index).
  std::string xml;
  std::vector<uint32_t> source_lines;    // for each line of `xml`, the line of `file`
  std::vector<std::string> trace_files;  // their content
  std::string first_trace;               // where the platform first varies with time, or empty
  std::map<std::string, double> simgrid_settings;
  double tcp_window_bytes = 4194304;  // infinite for none
  std::vector<ClusterSpec> clusters;
  std::vector<std::string> gateways;  // hosts that carry traffic of others
  bool text_order = false;            // nodes are numbered in plain, not natural, order of names
  std::vector<std::string> pfs_read_links;
  std::vector<std::string> pfs_write_links;
  std::optional<Topology> topology;  // if set, the machine is generated, and `xml` its description
  // The whole machine of a slurm.conf. A generated machine has one if it says more of its nodes
  // than `topology` holds.
  std::optional<Inventory> inventory;

  bool operator==(const PlatformSpec&) const = default;
};

// Whether SimGrid must load it even for the fast engine.
inline bool NeedsSimGrid(const PlatformSpec& spec) { return !spec.topology && !spec.inventory; }

// Cannot occur in escaped XML.
inline std::string TracePlaceholder(size_t index) { return "<<" + std::to_string(index) + ">>"; }

}  // namespace batchloop
