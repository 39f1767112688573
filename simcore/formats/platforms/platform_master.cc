#include "simcore/formats/platforms/platform_master.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"

namespace batchloop {

namespace {

constexpr const char* kHowToKeep = R"(<prop id="role" value="compute_node"/>)";

// The hosts without a stated role whose names begin with `letters`, apart from case, "_" and "-".
// There are none if the platform marks a master.
std::vector<const HostTag*> FindCandidates(std::span<const HostTag> hosts,
                                           std::string_view letters) {
  std::vector<const HostTag*> candidates;
  if (std::ranges::any_of(hosts, &HostTag::IsMaster)) return candidates;
  for (const HostTag& host : hosts) {
    std::string name = absl::AsciiStrToLower(host.first_name);
    std::erase_if(name, [](char letter) { return letter == '_' || letter == '-'; });
    if (name.starts_with(letters) && host.RunsJobs() && host.Property("role").empty() &&
        host.Property("batch_system").empty())
      candidates.push_back(&host);
  }
  return candidates;
}

}  // namespace

const HostTag* FindUnmarkedMaster(std::span<const HostTag> hosts) {
  const std::vector<const HostTag*> candidates = FindCandidates(hosts, "masterhost");
  if (candidates.size() != 1 || std::ranges::count_if(hosts, &HostTag::RunsJobs) < 2)
    return nullptr;
  const HostTag* master = candidates.front();
  return master->num_hosts == 1 && !master->Is("peer") ? master
                                                       : nullptr;  // a peer takes no <prop>
}

void MarkMaster(std::span<const HostTag> hosts, TagWarner warn) {
  if (const HostTag* master = FindUnmarkedMaster(hosts)) {
    master->AddProperty("role", "master");
    warn(master->node,
         fmt::format("the host {} is taken for Batsim's master, and runs no jobs; to keep it as a "
                     "node, give it {}",
                     Quoted(master->first_name), kHowToKeep));
  } else if (const auto doubtful = FindCandidates(hosts, "master"); !doubtful.empty()) {
    warn(doubtful.front()->node,
         fmt::format(R"(the host {} counts as a node; if it is Batsim's master, give it )"
                     R"(<prop id="role" value="master"/>, and otherwise {})",
                     Quoted(doubtful.front()->first_name), kHowToKeep));
  }
}

}  // namespace batchloop
