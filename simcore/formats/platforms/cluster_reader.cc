#include "simcore/formats/platforms/cluster_reader.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "simcore/base/limits.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Numbers = std::vector<uint32_t>;

absl::Status ReadRadical(const std::string& radical, ClusterShape& shape) {
  for (const auto part : absl::StrSplit(radical, ',')) {
    const std::vector<std::string> ends = absl::StrSplit(part, '-');
    int32_t first = 0;
    int32_t last = 0;
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last) || last < first || last == INT32_MAX) {
      return BadInput("radical: expected numbers and rising ranges such as \"0-3,7\", found {}",
                      Quoted(radical));
    }
    if (shape.named_hosts == 0) shape.first_number = first;
    shape.named_hosts += static_cast<double>(last) - first + 1;
  }
  return absl::OkStatus();
}

// The groups between semicolons; none if a number is not a positive whole one.
std::vector<Numbers> SplitParameters(const std::string& parameters) {
  std::vector<Numbers> groups;
  for (const auto group : absl::StrSplit(parameters, ';')) {
    groups.emplace_back();
    for (const auto text : absl::StrSplit(group, ',')) {
      uint32_t number = 0;
      if (!absl::SimpleAtoi(text, &number) || number == 0) return {};
      groups.back().push_back(number);
    }
  }
  return groups;
}

bool HasSizes(const std::vector<Numbers>& groups, std::initializer_list<size_t> sizes) {
  return std::equal(groups.begin(), groups.end(), sizes.begin(), sizes.end(),
                    [](const Numbers& group, size_t size) { return group.size() == size; });
}

double Product(const Numbers& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 1.0, std::multiplies<>());
}

// Each of these returns what it expected, or null.

const char* ShapeTorus(const std::vector<Numbers>& groups, ClusterShape& shape) {
  if (groups.size() != 1) return "the size of each dimension, such as \"4,4,2\"";
  shape.hosts = Product(groups[0]);
  shape.links = shape.hosts * static_cast<double>(groups[0].size());
  return nullptr;  // its links carry everyone's traffic
}

const char* ShapeFatTree(const std::vector<Numbers>& groups, ClusterShape& shape) {
  const size_t levels = groups.empty() ? 0 : groups[0][0];
  if (!HasSizes(groups, {1, levels, levels, levels})) {
    return "the number of levels, then three lists with one number for each level, such as "
           "\"2;4,4;1,2;1,1\"";
  }
  const Numbers& children = groups[1];
  const Numbers& parents = groups[2];
  const Numbers& cables = groups[3];
  shape.hosts = Product(children);
  double at_level = shape.hosts;
  for (size_t level = 0; level < levels; ++level) {
    shape.links += at_level * parents[level] * cables[level];
    at_level *= static_cast<double>(parents[level]) / children[level];
  }
  if (parents[0] == 1 && cables[0] == 1) shape.spec.hosts_per_switch = children[0];
  shape.spec.receives_by_switch = false;
  shape.spec.switch_width = children[0];
  if (levels > 2) shape.spec.group_width = children[0] * children[1];
  // The sender's position picks among parallel cables.
  for (const uint32_t count : cables) {
    shape.spec.sender_period = std::min<uint64_t>(
        std::lcm(uint64_t{shape.spec.sender_period}, uint64_t{count}), limits::kPlatformHosts);
  }
  return nullptr;
}

const char* ShapeDragonfly(const std::vector<Numbers>& groups, ClusterShape& shape) {
  if (!HasSizes(groups, {2, 2, 2, 1})) {
    return "groups,links;chassis,links;routers,links;nodes such as \"3,4;3,2;4,1;2\"";
  }
  const Numbers sizes = {groups[0][0], groups[1][0], groups[2][0]};
  const double routers = Product(sizes);
  if (sizes[0] > routers / sizes[0]) return "no more groups than there are routers in a group";
  shape.hosts = routers * groups[3][0];
  shape.links = shape.hosts + routers * (1.0 + sizes[1] + sizes[2]) / 2;
  shape.spec.hosts_per_switch = shape.spec.switch_width = groups[3][0];
  shape.spec.group_width = sizes[1] * sizes[2] * groups[3][0];
  return nullptr;
}

}  // namespace

absl::StatusOr<ClusterShape> ReadClusterShape(const ClusterAttributes& cluster) {
  ClusterShape shape{.spec = {.zone = cluster.id}};
  RETURN_IF_ERROR(ReadRadical(cluster.radical, shape));
  if (cluster.topology.empty() || cluster.topology == "FLAT") {
    shape.hosts = shape.links = shape.named_hosts;
    shape.spec.hosts_per_switch = static_cast<uint32_t>(std::min<double>(shape.hosts, UINT32_MAX));
    shape.spec.switch_width = shape.spec.hosts_per_switch;
    return shape;
  }
  shape.flat = false;
  const std::vector<Numbers> groups = SplitParameters(cluster.topo_parameters);
  const char* expected = nullptr;
  if (cluster.topology == "TORUS") {
    expected = ShapeTorus(groups, shape);
  } else if (cluster.topology == "FAT_TREE") {
    expected = ShapeFatTree(groups, shape);
  } else if (cluster.topology == "DRAGONFLY") {
    expected = ShapeDragonfly(groups, shape);
  } else {
    return BadInput("topology: expected FLAT, TORUS, FAT_TREE or DRAGONFLY, found {}",
                    Quoted(cluster.topology));
  }
  if (expected != nullptr) {
    return BadInput("topo_parameters: expected {}, found {}", expected,
                    Quoted(cluster.topo_parameters));
  }
  if (shape.named_hosts < shape.hosts) {
    return BadInput("radical: expected {} hosts, as topo_parameters {} give, but {} names {}",
                    shape.hosts, Quoted(cluster.topo_parameters), Quoted(cluster.radical),
                    shape.named_hosts);
  }
  return shape;
}

}  // namespace batchloop
