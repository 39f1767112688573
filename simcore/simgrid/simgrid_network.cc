#include "simcore/simgrid/simgrid_network.h"

#include <algorithm>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <utility>

#include "simcore/model/status.h"
#include "simcore/simgrid/simgrid_guard.h"

namespace batchloop {

namespace {

namespace s4u = simgrid::s4u;
using Links = std::vector<s4u::Link*>;

bool Has(const Links& links, const s4u::Link* link) {
  return std::find(links.begin(), links.end(), link) != links.end();
}

Links LinksBetween(const s4u::Host* from, const s4u::Host* to) {
  Links links;
  from->route_to(to, links, nullptr);
  return links;
}

// A host's own links are those on its routes to a neighbour that a second neighbour's routes lack.
// Found so, they need no knowledge of how SimGrid names or orders links.
Links FindOwnLinks(const SimGridNetwork::Host& host) {
  if (host.neighbour == nullptr) return {};
  const Links others_out = LinksBetween(host.second_neighbour, host.neighbour);
  const Links others_in = LinksBetween(host.neighbour, host.second_neighbour);
  Links own;
  for (const Links& route :
       {LinksBetween(host.host, host.neighbour), LinksBetween(host.neighbour, host.host)}) {
    for (s4u::Link* link : route) {
      if (!Has(others_out, link) && !Has(others_in, link) && !Has(own, link)) own.push_back(link);
    }
  }
  return own;
}

}  // namespace

SimGridNetwork::SimGridNetwork(std::string file, std::vector<Host> hosts,
                               absl::flat_hash_map<const s4u::Link*, LinkRole> named_roles)
    : file_(std::move(file)), hosts_(std::move(hosts)), named_roles_(std::move(named_roles)) {}

absl::Status SimGridNetwork::Guard(absl::FunctionRef<void()> call) const {
  return GuardSimGrid([this](const std::string& words) { return file_ + ": " + words; }, call);
}

absl::StatusOr<Route> SimGridNetwork::Trace(HostId from, HostId to) {
  const auto describe = [&](const std::string& words) {
    return fmt::format("{}: expected a route from {} to {}: {}", file_, host(from)->get_name(),
                       host(to)->get_name(), words);
  };
  Route route;
  RETURN_IF_ERROR(GuardSimGrid(describe, [&] {
    Links links;
    host(from)->route_to(host(to), links, &route.latency);
    const size_t all = links.size();
    // A zone with listed routes is silent about one that it lacks.
    if (all == 0 && route.latency == 0 && from != to)
      throw std::invalid_argument("the platform lists none");
    for (const HostId end : {from, to}) {
      const Links& own = OwnLinksOf(end);
      std::erase_if(links, [&own](const s4u::Link* link) { return Has(own, link); });
    }
    route.crosses_own_links = links.size() < all;
    for (const s4u::Link* link : links) route.links.push_back(Intern(link));
  }));
  return route;
}

size_t SimGridNetwork::CountNetworkLinks() {
  const Links all = s4u::Engine::get_instance()->get_all_links();
  return std::count_if(all.begin(), all.end(), [this](const s4u::Link* link) {
    return RoleOf(link) == LinkRole::kNetwork;
  });
}

LinkRole SimGridNetwork::RoleOf(const s4u::Link* link) const {
  if (const auto named = named_roles_.find(link); named != named_roles_.end()) return named->second;
  const std::string& name = link->get_name();
  const bool inside_host =
      name.find("loopback") != std::string::npos || name.find("_limiter") != std::string::npos;
  return inside_host ? LinkRole::kUnsampled : LinkRole::kNetwork;
}

std::vector<OwnLink> SimGridNetwork::DescribeOwnLinks(HostId id) const {
  const Host& host = hosts_[Raw(id)];
  std::vector<OwnLink> described;
  for (const s4u::Link* link : FindOwnLinks(host)) {
    described.push_back({link->get_bandwidth(), Has(LinksBetween(host.host, host.neighbour), link),
                         Has(LinksBetween(host.neighbour, host.host), link), RoleOf(link)});
  }
  return described;
}

const Links& SimGridNetwork::OwnLinksOf(HostId id) {
  const auto [entry, added] = own_links_.try_emplace(id);
  if (added) entry->second = FindOwnLinks(hosts_[Raw(id)]);
  return entry->second;
}

const Link* SimGridNetwork::Intern(const s4u::Link* link) {
  const Link*& interned = interned_[link];
  if (interned == nullptr) {
    const bool fatpipe = link->get_sharing_policy() == s4u::Link::SharingPolicy::FATPIPE;
    links_.push_back(
        {static_cast<uint32_t>(links_.size()), link->get_bandwidth(), fatpipe, RoleOf(link)});
    interned = &links_.back();
  }
  return interned;
}

}  // namespace batchloop
