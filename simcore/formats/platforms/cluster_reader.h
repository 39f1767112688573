#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "simcore/model/platform_spec.h"

namespace batchloop {

// The attributes of a <cluster> or <cabinet> that give its shape.
struct ClusterAttributes {
  std::string id;
  std::string radical;
  std::string topology;
  std::string topo_parameters;
};

struct ClusterShape {
  ClusterSpec spec;
  bool flat = true;
  int32_t first_number = 0;  // The number of the first host that the radical names.
  double named_hosts = 0;    // How many hosts the radical names.
  double hosts = 0;          // How many hosts SimGrid creates.
  double links = 0;          // About how many links SimGrid creates.
};

// Refuses the shapes on which SimGrid would abort or run out of memory.
absl::StatusOr<ClusterShape> ReadClusterShape(const ClusterAttributes& cluster);

}  // namespace batchloop
