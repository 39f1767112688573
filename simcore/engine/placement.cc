#include "simcore/engine/placement.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace batchloop {

namespace {

bool StripesWidely(const Machine& machine, const NodeList& nodes) {
  bool stripes = false;
  for (NodeRange range : nodes.ranges()) {
    machine.ForEachRun(range, [&](NodeRange /*part*/, const HostRun& run) {
      const auto& buffer = machine.KindOf(run).burst_buffer;
      stripes |= buffer && buffer->wide_striping;
    });
  }
  return stripes;
}

// Sorts ranks into cohorts, taking them in rank order.
class Sorter {
 public:
  Sorter(const Machine& machine, const ApplicationTraits& traits, bool striped, bool separate,
         Placement& placement)
      : machine_(machine),
        traits_(traits),
        by_sender_(traits.writes_files || striped),
        by_receiver_(traits.reads_files || striped),
        separate_(separate || traits.lists_ranks || traits.tracks_ranks),
        placement_(placement) {}

  void Take(NodeRange range, bool added) {
    machine_.ForEachRun(range, [&](NodeRange part, const HostRun& run) {
      while (part.begin < part.end && (separate_ || NextIsRoot(added))) {
        Join(NewCohort(part.begin, run, added, 0), {part.begin, 1});
        Advance({part.begin, part.begin + 1}, added);
        ++part.begin;
      }
      const uint32_t stride = traits_.splits_even_and_odd ? 2 : 1;
      for (uint32_t offset = 0; offset < std::min(stride, part.size()); ++offset) {
        const uint32_t count = (part.size() - offset + stride - 1) / stride;
        Join(FindCohort(part.begin, run, added, offset), {part.begin + offset, count, stride});
      }
      Advance(part, added);
    });
  }

  // Whether all further ranks that are not new belong to one cohort.
  bool RestAreAlike() const {
    return machine_.nodes_alike() && !by_sender_ && !by_receiver_ && !separate_ &&
           !traits_.splits_even_and_odd && !NextIsRoot(false);
  }

  void TakeAlike(std::span<const NodeRange> rest) {
    const uint32_t first = rest.front().begin;
    const uint32_t index = FindCohort(first, machine_.RunOf(HostId{first}), false, 0);
    Join(index, {first, rest.front().size()});
    // No range of a list goes on where the one before it ends, so these need no joining.
    Cohort& cohort = placement_.cohorts[index];
    cohort.members.resize(cohort.members.size() + rest.size() - 1);
    NodeStride* member = cohort.members.end() - (rest.size() - 1);
    uint32_t added = 0;
    for (const NodeRange range : rest.subspan(1)) {
      *member++ = {range.begin, range.size()};
      added += range.size();
    }
    cohort.size += added;
  }

 private:
  using Key = std::tuple<uint32_t, uint32_t, uint32_t, bool, bool, bool>;

  uint32_t NextRank(TeamId team) const {
    return team == TeamId::kAll ? taken_ : placement_.team(team).size();
  }

  bool NextIsRoot(bool added) const {
    return traits_.singles_out_root &&
           (NextRank(TeamId::kAll) == 0 || (added && NextRank(TeamId::kAdded) == 0));
  }

  uint32_t NewCohort(uint32_t first, const HostRun& run, bool added, uint32_t offset) {
    const auto index = static_cast<uint32_t>(placement_.cohorts.size());
    Cohort& cohort = placement_.cohorts.emplace_back();
    cohort.added = added;
    cohort.host = Machine::HostOf(ResourceId{first + offset});
    cohort.kind = &machine_.KindOf(run);
    cohort.ranks = {Rank{NextRank(TeamId::kAll) + offset}, Rank{NextRank(TeamId::kAdded) + offset}};
    placement_.teams[Raw(TeamId::kAll)].cohorts.push_back(index);
    if (added) placement_.teams[Raw(TeamId::kAdded)].cohorts.push_back(index);
    return index;
  }

  uint32_t FindCohort(uint32_t first, const HostRun& run, bool added, uint32_t offset) {
    const auto odd = [&](TeamId team) {
      return traits_.splits_even_and_odd && (NextRank(team) + offset) % 2 == 1;
    };
    const Key key{run.kind,
                  by_sender_ ? run.sender_group : 0,
                  by_receiver_ ? run.receiver_group : 0,
                  added,
                  odd(TeamId::kAll),
                  added && odd(TeamId::kAdded)};
    const auto [entry, is_new] = cohorts_.try_emplace(key);
    if (is_new) entry->second = NewCohort(first, run, added, offset);
    return entry->second;
  }

  void Join(uint32_t index, NodeStride ids) {
    Cohort& cohort = placement_.cohorts[index];
    cohort.size += ids.count;
    NodeStride* last = cohort.members.empty() ? nullptr : &cohort.members.back();
    if (last != nullptr && last->first + last->count * last->stride == ids.first) {
      last->count += ids.count;
    } else {
      cohort.members.push_back(ids);
    }
  }

  void Advance(NodeRange part, bool added) {
    taken_ += part.size();
    if (added) placement_.teams[Raw(TeamId::kAdded)].nodes.Append(part);
  }

  const Machine& machine_;
  const ApplicationTraits& traits_;
  bool by_sender_;
  bool by_receiver_;
  bool separate_;
  Placement& placement_;
  uint32_t taken_ = 0;
  absl::flat_hash_map<Key, uint32_t> cohorts_;
};

}  // namespace

Placement Place(const Machine& machine, const ApplicationTraits& traits, const NodeList& nodes,
                const NodeSet& added, PlacementRules rules) {
  const bool striped = traits.burst_buffers && StripesWidely(machine, nodes);
  const bool all = rules.shares_nodes || striped;
  const bool crowded = all || rules.has_neighbours || rules.ranks_per_node > 1;
  Placement placement{.ranks_per_node = rules.ranks_per_node, .own_cores = rules.own_cores};
  placement.contention = {
      .cpus = all,
      .links = crowded || traits.async_files,
      .disks = crowded || traits.async_burst_buffers,
      .speed_varies = machine.scales_speed() && traits.cpus && !rules.shares_nodes};

  // Neighbours load the links and disks of each node differently.
  Sorter sorter(machine, traits, striped,
                rules.separate_ranks || rules.shares_nodes || rules.ranks_per_node > 1 ||
                    (rules.has_neighbours && traits.links) ||
                    (traits.collectives && placement.contention.links) ||
                    placement.contention.speed_varies,
                placement);
  placement.teams[Raw(TeamId::kAll)].nodes = nodes;
  for (auto rest = nodes.ranges(); !rest.empty(); rest = rest.subspan(1)) {
    if (added.empty() && sorter.RestAreAlike()) {
      sorter.TakeAlike(rest);
      break;
    }
    NodeRange range = rest.front();
    const NodeSet new_here = added.Intersection(NodeSet(range));
    for (NodeRange fresh : new_here.ranges()) {
      sorter.Take({range.begin, fresh.begin}, false);
      sorter.Take(fresh, true);
      range.begin = fresh.end;
    }
    sorter.Take(range, false);
  }
  return placement;
}

Placement SplitIntoRanks(const Placement& nodes) {
  const uint32_t each = nodes.ranks_per_node;
  Placement ranks = nodes;
  ranks.cohorts.clear();
  for (Team& team : ranks.teams) team.cohorts.clear();
  for (const Cohort& node : nodes.cohorts) {
    for (uint32_t local = 0; local < each; ++local) {
      ranks.teams[Raw(TeamId::kAll)].cohorts.push_back(ranks.cohorts.size());
      if (node.added) ranks.teams[Raw(TeamId::kAdded)].cohorts.push_back(ranks.cohorts.size());
      for (Rank& rank : ranks.cohorts.emplace_back(node).ranks)
        rank = Rank{Raw(rank) * each + local};
    }
  }
  return ranks;
}

}  // namespace batchloop
