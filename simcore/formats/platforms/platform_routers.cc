#include "simcore/formats/platforms/platform_routers.h"

#include <fmt/format.h>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/added_router.h"

namespace batchloop {

namespace {

std::string RouterOf(pugi::xml_node cluster) {
  const std::string_view stated = cluster.attribute("router_id").value();
  if (!stated.empty()) return std::string(stated);
  return fmt::format("{}{}_router{}", cluster.attribute("prefix").value(),
                     cluster.attribute("id").value(), cluster.attribute("suffix").value());
}

// Whether `name` is the cluster's prefix, a number and its suffix.
bool NamesHostOf(std::string_view name, pugi::xml_node cluster) {
  const std::string_view prefix = cluster.attribute("prefix").value();
  const std::string_view suffix = cluster.attribute("suffix").value();
  if (name.size() <= prefix.size() + suffix.size() || !name.starts_with(prefix) ||
      !name.ends_with(suffix))
    return false;
  name.remove_prefix(prefix.size());
  name.remove_suffix(suffix.size());
  return name.find_first_not_of("0123456789") == std::string_view::npos;
}

// The gateways that are neither declared by a tag nor the router of a flat cluster.
std::set<std::string> UndeclaredGateways(pugi::xml_node root, std::span<const HostTag> hosts) {
  std::set<std::string> gateways;
  std::vector<std::string> routers;
  root.find_node([&](pugi::xml_node node) {
    for (const char* end : {"gw_src", "gw_dst"}) {
      if (!node.attribute(end).empty()) gateways.insert(node.attribute(end).value());
    }
    if (std::string_view(node.name()) == "router")
      routers.emplace_back(node.attribute("id").value());
    return false;
  });
  for (const std::string& router : routers) gateways.erase(router);
  for (const HostTag& host : hosts) {
    gateways.erase(host.first_name);
    if (host.Is("cluster") && host.flat) gateways.erase(RouterOf(host.node));
  }
  return gateways;
}

}  // namespace

std::set<std::string> AddMissingRouters(pugi::xml_node root, std::span<const HostTag> hosts,
                                        TagWarner warn) {
  std::set<std::string> missing = UndeclaredGateways(root, hosts);
  std::set<std::string> clusters;
  for (const HostTag& cluster : hosts) {
    if (cluster.flat) continue;
    const std::string router = RouterOf(cluster.node);
    if (missing.erase(router) == 0 || NamesHostOf(router, cluster.node)) continue;
    cluster.AddProperty(kAddedRouterProperty, router);
    cluster.AddProperty(kHostsBeforeRouterProperty, std::to_string(cluster.num_hosts));
    if (clusters.empty()) {
      warn(
          cluster.node,
          fmt::format("this SimGrid gives a torus, fat tree or dragonfly no router, so {} is added "
                      "as in SimGrid 3.27: traffic through it crosses none of the cluster's links. "
                      "To count those, make a host such as {} the gateway",
                      Quoted(router), Quoted(cluster.first_name)));
    }
    clusters.insert(cluster.node.attribute("id").value());
  }
  return clusters;
}

}  // namespace batchloop
