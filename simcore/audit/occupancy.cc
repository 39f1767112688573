#include "simcore/audit/occupancy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "simcore/formats/text/spelling.h"

namespace batchloop {

namespace {

// Neighbouring nodes with the same hardware and the same load.
struct Stretch {
  uint32_t begin = 0;
  const ResourceAmounts* capacity = nullptr;  // with 0 for memory that has no limit
  ResourceAmounts held;
  ResourceAmounts used;

  bool IsLike(const Stretch& other) const {
    return capacity == other.capacity && held == other.held && used == other.used;
  }
  // What one of its nodes adds to each of the MeasuredUses.
  std::array<double, 4> Counted() const {
    return {std::min(1.0, held.cores / capacity->cores), std::min(used.cores, capacity->cores),
            std::min(used.memory, capacity->memory), std::min(used.gpus, capacity->gpus)};
  }
};

void Shift(ResourceAmounts& amounts, const ResourceAmounts& change, double sign) {
  amounts = {amounts.cores + sign * change.cores, amounts.memory + sign * change.memory,
             amounts.gpus + sign * change.gpus};
}

class Occupancy {
 public:
  Occupancy(std::span<const HostRows> hosts, const OccupancyRules& rules, Audit& audit)
      : num_nodes_(hosts.back().ids.end), rules_(rules), audit_(audit) {
    for (const HostRows& rows : hosts) {
      by_end_[rows.ids.end] = {rows.ids.begin, &rows.each};
      const auto full = Stretch{0, &rows.each, rows.each, rows.each}.Counted();
      for (size_t i = 0; i < full.size(); ++i) uses_[i].capacity += full[i] * rows.ids.size();
    }
  }

  const MeasuredUses& uses() const { return uses_; }

  void PassTime(double seconds) {
    for (size_t i = 0; i < uses_.size(); ++i) uses_[i].seconds += seconds * levels_[i];
  }

  // `sign` is 1 at the claim's start, and -1 at its finish.
  void Change(const Occupation& claim, double sign) {
    bool may_report = rules_.reports_excess && sign > 0;
    for (NodeRange range : claim.nodes->ranges()) {
      range.end = std::min(range.end, num_nodes_);
      if (range.begin >= range.end) continue;
      CutAt(range.begin);
      CutAt(range.end);
      for (auto at = by_end_.upper_bound(range.begin);
           at != by_end_.end() && at->first <= range.end; ++at) {
        Load(at->second, at->first - at->second.begin, claim, sign);
        if (may_report && ReportExcess(at->second, claim)) may_report = false;
      }
      MendAt(range.begin);
      MendAt(range.end);
    }
  }

 private:
  void CutAt(uint32_t node) {
    const auto around = by_end_.upper_bound(node);
    if (around == by_end_.end() || around->second.begin == node) return;
    by_end_.emplace_hint(around, node, around->second);
    around->second.begin = node;
  }

  void MendAt(uint32_t node) {
    const auto before = by_end_.find(node);
    if (before == by_end_.end() || node == num_nodes_) return;
    Stretch& after = std::next(before)->second;
    if (!after.IsLike(before->second)) return;
    after.begin = before->second.begin;
    by_end_.erase(before);
  }

  void Load(Stretch& stretch, uint32_t nodes, const Occupation& claim, double sign) {
    const std::array<double, 4> before = stretch.Counted();
    ResourceAmounts held = claim.each;
    if (claim.whole_nodes) {
      held.cores = std::max(held.cores, stretch.capacity->cores);
      held.gpus = std::max(held.gpus, stretch.capacity->gpus);
    }
    Shift(stretch.held, held, sign);
    Shift(stretch.used, claim.each, sign);
    const std::array<double, 4> after = stretch.Counted();
    for (size_t i = 0; i < uses_.size(); ++i) {
      const double change = (after[i] - before[i]) * nodes;
      levels_[i] += change;
      uses_[i].variation += std::abs(change);
    }
  }

  bool ReportExcess(const Stretch& stretch, const Occupation& claim) {
    const ResourceAmounts& has = *stretch.capacity;
    const auto report = [&](const char* what, double held, double capacity) {
      audit_.Add(fmt::format("job {} takes node {} to {} {} at {}, of the {} that it has",
                             Quoted(*claim.id), stretch.begin, held, what, claim.start, capacity));
      return true;
    };
    if (stretch.held.cores > has.cores) return report("cores", stretch.held.cores, has.cores);
    if (stretch.held.gpus > has.gpus) return report("GPUs", stretch.held.gpus, has.gpus);
    return has.memory > 0 && stretch.held.memory > has.memory * (1 + rules_.memory_error) &&
           report("bytes of memory", stretch.held.memory, has.memory);
  }

  uint32_t num_nodes_;
  std::map<uint32_t, Stretch> by_end_;
  MeasuredUses uses_ = {
      {{"utilization"}, {"core_utilization"}, {"memory_utilization"}, {"gpu_utilization"}}};
  std::array<double, 4> levels_{};
  OccupancyRules rules_;
  Audit& audit_;
};

}  // namespace

MeasuredUses FollowOccupancy(std::span<const HostRows> hosts, std::span<const Occupation> claims,
                             const OccupancyRules& rules, Audit& audit) {
  // At one instant, what is given up comes first.
  std::vector<std::tuple<double, int, const Occupation*>> steps;
  for (const Occupation& claim : claims) {
    if (!(claim.finish > claim.start)) continue;
    steps.emplace_back(claim.start, 1, &claim);
    steps.emplace_back(claim.finish, -1, &claim);
  }
  std::ranges::sort(steps);
  Occupancy occupancy(hosts, rules, audit);
  double now = steps.empty() ? 0 : std::get<0>(steps.front());
  for (const auto& [time, sign, claim] : steps) {
    occupancy.PassTime(time - now);
    now = time;
    occupancy.Change(*claim, sign);
  }
  return occupancy.uses();
}

}  // namespace batchloop
