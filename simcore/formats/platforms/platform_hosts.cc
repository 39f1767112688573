#include "simcore/formats/platforms/platform_hosts.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "simcore/base/limits.h"
#include "simcore/formats/text/spelling.h"

namespace batchloop {

namespace {

std::string RoleOf(const HostTag& host) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(host.Property("role").value()));
}

bool IsTrue(pugi::xml_attribute value) {
  bool flag = false;
  return absl::SimpleAtob(absl::StripAsciiWhitespace(value.value()), &flag) && flag;
}

void ExpandCabinet(const HostTag& cabinet) {
  pugi::xml_node zone = cabinet.node.parent();
  const auto add = [&](const char* tag, const std::string& id) {
    pugi::xml_node added = zone.insert_child_before(tag, cabinet.node);
    added.append_attribute("id") = id.c_str();
    return added;
  };
  pugi::xml_node host = add("host", cabinet.first_name);
  host.append_attribute("speed") = cabinet.node.attribute("speed").value();
  for (const pugi::xml_node property : cabinet.node.children()) host.append_copy(property);
  pugi::xml_node host_link = add("host_link", cabinet.first_name);
  for (const char* direction : {"up", "down"}) {
    const std::string id =
        fmt::format("link_{}_{}", cabinet.first_name, absl::AsciiStrToUpper(direction));
    pugi::xml_node link = add("link", id);
    link.append_attribute("bandwidth") = cabinet.node.attribute("bw").value();
    link.append_attribute("latency") = cabinet.node.attribute("lat").value();
    host_link.append_attribute(direction) = id.c_str();
  }
  zone.remove_child(cabinet.node);
}

}  // namespace

pugi::xml_attribute HostTag::Property(const char* key) const {
  return node.find_child_by_attribute("prop", "id", key).attribute("value");
}

void HostTag::AddProperty(const char* key, const std::string& value) const {
  pugi::xml_node property = pugi::xml_node(node).append_child("prop");
  property.append_attribute("id") = key;
  property.append_attribute("value") = value.c_str();
}

bool HostTag::IsMaster() const {
  return RoleOf(*this) == "master" || IsTrue(Property("batch_system")) ||
         (Property("role").empty() && first_name == "master_host");
}

bool HostTag::RunsJobs() const {
  return !IsMaster() && RoleOf(*this) != "storage" && !IsTrue(Property("pfs_host"));
}

absl::StatusOr<ClusterShape> ShapeOf(pugi::xml_node cluster) {
  return ReadClusterShape({cluster.attribute("id").value(), cluster.attribute("radical").value(),
                           absl::AsciiStrToUpper(cluster.attribute("topology").value()),
                           cluster.attribute("topo_parameters").value()});
}

std::vector<HostTag> ListHostTags(pugi::xml_node root) {
  std::vector<HostTag> hosts;
  // It visits every tag without recursion; the limit on nesting has not been checked yet.
  root.find_node([&hosts](pugi::xml_node node) {
    const std::string_view tag = node.name();
    if (tag == "host" || tag == "peer") hosts.push_back({node, node.attribute("id").value()});
    // SimGrid makes a cabinet's hosts only in such a zone.
    const bool is_cabinet =
        tag == "cabinet" &&
        EqualIgnoringCase(node.parent().attribute("routing").value(), "Cluster");
    if (tag != "cluster" && !is_cabinet) return false;
    const absl::StatusOr<ClusterShape> shape = ShapeOf(node);
    if (!shape.ok() || shape->hosts > limits::kPlatformHosts) return false;
    hosts.push_back({node,
                     fmt::format("{}{}{}", node.attribute("prefix").value(), shape->first_number,
                                 node.attribute("suffix").value()),
                     static_cast<uint32_t>(shape->hosts), shape->flat});
    return false;
  });
  return hosts;
}

void ExpandCabinetsWithProperties(std::span<const HostTag> hosts) {
  // Backwards, so that a tag that is wrongly inside a cabinet comes before that is removed.
  for (auto host = hosts.rbegin(); host != hosts.rend(); ++host) {
    if (host->Is("cabinet") && host->num_hosts == 1 && !host->node.child("prop").empty())
      ExpandCabinet(*host);
  }
}

}  // namespace batchloop
