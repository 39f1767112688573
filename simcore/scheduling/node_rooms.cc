#include "simcore/scheduling/node_rooms.h"

namespace batchloop {

namespace {

// Each level costs time at each start and end. Past so many, amounts are rounded down to a few in
// each power of two, and a search has to check more of the nodes that it finds.
constexpr size_t kExactLevels = 48;

uint64_t RoundedDown(uint64_t amount) {
  const int dropped = std::max(0, static_cast<int>(std::bit_width(amount)) - 3);
  return amount >> dropped << dropped;
}

template <typename Levels>
auto FirstAbove(Levels& levels, uint64_t amount) {
  return std::partition_point(levels.begin(), levels.end(),
                              [amount](const auto& level) { return level.amount <= amount; });
}

}  // namespace

NodeRooms::NodeRooms(const MachineInfo& machine)
    : capacities_(machine.num_nodes),
      holdings_(machine.num_nodes),
      first_ends_(machine.num_nodes, kNever),
      nodes_with_free_cores_(machine.num_nodes) {
  for (const NodeGroup& group : machine.groups)
    ForEachNode(group.nodes, [&](uint32_t node) { capacities_[node] = group.capacity(); });
  rooms_ = capacities_;
  for (std::vector<Level>& levels : levels_)
    levels.push_back({0, std::vector<uint64_t>(size() / 64 + 1, ~uint64_t{0})});
}

NodeShare NodeRooms::HeldBy(JobIndex job, uint32_t node) const {
  for (const Holding& holding : holdings(node)) {
    if (holding.job == job) return holding.share;
  }
  return {};
}

bool NodeRooms::OthersComputeOn(uint32_t node, JobIndex job) const {
  return std::any_of(holdings_[node].begin(), holdings_[node].end(), [job](const Holding& holding) {
    return holding.job != job && holding.share.cores > 0;
  });
}

void NodeRooms::Hold(uint32_t node, const Holding& holding) {
  std::vector<Holding>& holdings = holdings_[node];
  holdings.insert(
      std::partition_point(holdings.begin(), holdings.end(),
                           [&](const Holding& other) { return other.end <= holding.end; }),
      holding);
  SetRoom(node, room(node) - holding.share);
  changed_.Add(node);
}

void NodeRooms::Release(uint32_t node, JobIndex job) {
  std::erase_if(holdings_[node], [job](const Holding& holding) { return holding.job == job; });
  // With oversubscription, a job's share can be more than the room that it gives back.
  NodeShare left = capacity(node);
  for (const Holding& holding : holdings(node)) left -= holding.share;
  SetRoom(node, left);
  changed_.Add(node);
  eased_.Add(node);
}

void NodeRooms::Touch(const NodeSet& nodes) {
  ForEachNode(nodes, [this](uint32_t node) {
    changed_.Add(node);
    eased_.Add(node);
  });
}

void NodeRooms::Index(const NodeShare& share) {
  for (size_t resource = 0; resource < kResources; ++resource) {
    std::vector<Level>& levels = levels_[resource];
    uint64_t amount = AmountsOf(share)[resource];
    if (levels.size() > kExactLevels) amount = RoundedDown(amount);
    const auto above = FirstAbove(levels, amount);
    if (std::prev(above)->amount == amount) continue;
    Level level{amount, std::vector<uint64_t>(size() / 64 + 1)};
    for (uint32_t node = 0; node < size(); ++node) {
      if (AmountsOf(room(node))[resource] >= amount)
        level.bits[node / 64] |= uint64_t{1} << node % 64;
    }
    levels.insert(above, std::move(level));
  }
}

const uint64_t* NodeRooms::BitsFor(size_t resource, uint64_t amount) const {
  return std::prev(FirstAbove(levels_[resource], amount))->bits.data();
}

void NodeRooms::SetRoom(uint32_t node, const NodeShare& room) {
  const auto before = AmountsOf(rooms_[node]);
  const auto after = AmountsOf(room);
  for (size_t resource = 0; resource < kResources; ++resource) {
    const auto [low, high] = std::minmax(before[resource], after[resource]);
    if (low == high) continue;
    std::vector<Level>& levels = levels_[resource];
    for (auto level = FirstAbove(levels, low); level != levels.end() && level->amount <= high;
         ++level)
      level->bits[node / 64] ^= uint64_t{1} << node % 64;
  }
  nodes_with_free_cores_ += (room.cores > 0 ? 1 : 0) - (rooms_[node].cores > 0 ? 1 : 0);
  rooms_[node] = room;
  first_ends_[node] = holdings_[node].empty() ? kNever : holdings_[node].front().end;
}

}  // namespace batchloop
