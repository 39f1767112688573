#include "simcore/scheduling/group_room.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace batchloop {
namespace {

using Groups = std::vector<GroupRoom::Group>;

// Their free nodes, with those that the job prefers first, and then the fullest.
GroupShares ByBestFit(const Groups& groups, bool needs_ports) {
  GroupShares offers;
  offers.reserve(groups.size());
  for (uint32_t index = 0; index < groups.size(); ++index) {
    if (groups[index].free > 0 && !(needs_ports && groups[index].owned))
      offers.push_back({index, groups[index].free});
  }
  const auto key = [&groups](GroupShare offer) {
    return std::tuple(!groups[offer.group].preferred, offer.nodes, offer.group);
  };
  std::sort(offers.begin(), offers.end(),
            [&key](GroupShare a, GroupShare b) { return key(a) < key(b); });
  return offers;
}

std::optional<GroupShares> Evenly(GroupShares offers, uint32_t nodes, uint32_t count) {
  GroupShares shares;
  for (uint32_t part = 0; part < count; ++part) {
    const uint32_t share = (nodes + part) / count;
    const auto offer = std::find_if(offers.begin(), offers.end(),
                                    [share](GroupShare one) { return one.nodes >= share; });
    if (offer == offers.end()) return std::nullopt;
    shares.push_back({offer->group, share});
    offer->nodes = 0;
  }
  return shares;
}

// As evenly as the emptiest groups allow, and over no more of them than it needs.
std::optional<GroupShares> OverTheEmptiest(GroupShares offers, uint32_t nodes, size_t max_groups) {
  std::stable_sort(offers.begin(), offers.end(),
                   [](GroupShare a, GroupShare b) { return a.nodes > b.nodes; });
  size_t count = 0;
  for (uint32_t found = 0; found < nodes; found += offers[count++].nodes) {
    if (count == std::min(max_groups, offers.size())) return std::nullopt;
  }
  offers.resize(count);
  for (; count > 0; --count) {
    uint32_t& share = offers[count - 1].nodes;
    share = std::min<uint32_t>(share, nodes / count);
    nodes -= share;
  }
  return offers;
}

}  // namespace

void GroupRoom::Take(const GroupShares& shares) {
  for (const auto [index, nodes] : shares) {
    groups[index].free -= std::min(nodes, groups[index].free);
    groups[index].owned |= shares.size() > 1;
  }
}

void GroupRoom::Return(const GroupShares& shares) {
  for (const auto [index, nodes] : shares) {
    Group& group = groups[index];
    group.free = std::min(group.in_service, group.free + nodes);
    group.owned &= shares.size() == 1;
  }
}

std::optional<GroupShares> GroupRoom::Fit(uint32_t nodes, bool evenly) const {
  std::vector<uint32_t> sizes;
  sizes.reserve(groups.size());
  for (const Group& group : groups) sizes.push_back(group.in_service);
  std::sort(sizes.begin(), sizes.end(), std::greater<>());
  uint32_t count = 0;
  for (uint32_t found = 0; found < nodes; found += sizes[count++]) {
    if (count == sizes.size()) return std::nullopt;
  }
  if (count == 1) return Evenly(ByBestFit(groups, false), nodes, 1);

  // A short last group or an outage can rule out even shares.
  const bool can_be_even = sizes[count - 1] >= nodes / count &&
                           (nodes % count == 0 || sizes[nodes % count - 1] > nodes / count);
  std::optional<GroupShares> shares =
      evenly && can_be_even
          ? Evenly(ByBestFit(groups, true), nodes, count)
          : OverTheEmptiest(ByBestFit(groups, true), nodes, evenly ? count : groups.size());
  if (shares)
    std::sort(shares->begin(), shares->end(),
              [](GroupShare a, GroupShare b) { return a.group < b.group; });
  return shares;
}

}  // namespace batchloop
