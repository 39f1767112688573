#pragma once

#include <absl/functional/function_ref.h>

#include <pugixml.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/platforms/cluster_reader.h"

namespace batchloop {

// The hosts of a platform's XML document, for the code that amends it before SimGrid reads it.

// A <host>, <peer>, <cluster> or <cabinet>. All hosts of one tag have the same properties.
struct HostTag {
  pugi::xml_node node;
  std::string first_name;
  uint32_t num_hosts = 1;
  bool flat = true;  // false for a torus, a fat tree or a dragonfly

  bool Is(std::string_view tag) const { return node.name() == tag; }
  // The value of a <prop>. It is an empty attribute if the tag has no such property.
  pugi::xml_attribute Property(const char* key) const;
  void AddProperty(const char* key, const std::string& value) const;

  // These two must agree with ReadRole, which decides the roles after SimGrid has loaded the
  // platform.
  bool IsMaster() const;
  bool RunsJobs() const;
};

// Takes a warning about a tag, and adds the tag's file and line to it.
using TagWarner = absl::FunctionRef<void(pugi::xml_node, const std::string&)>;

// Reads the shape of a <cluster> or <cabinet> from its attributes.
absl::StatusOr<ClusterShape> ShapeOf(pugi::xml_node cluster);

// Lists the tags in the document's order, leaving out any cluster whose shape is faulty.
std::vector<HostTag> ListHostTags(pugi::xml_node root);

// SimGrid's <cabinet> takes no <prop>. This replaces one that has properties and a single host by
// the host and links that it stands for. Its entry in `hosts` is then no longer valid.
void ExpandCabinetsWithProperties(std::span<const HostTag> hosts);

}  // namespace batchloop
