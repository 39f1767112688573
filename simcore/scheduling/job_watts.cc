#include "simcore/scheduling/job_watts.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace batchloop {

JobWatts::JobWatts(const SimulationInfo& info, const PowerOptions& options) {
  for (const NodeGroup& group : info.machine.groups) {
    Kind kind{group.nodes, group.cores, group.gpus};
    const PowerProfile& power = group.power;
    if (!power.states.empty()) {
      const PowerState& working = power.states[WorkingState(options, group)];
      const double idle_gpus = group.gpus * power.gpu_idle_watts;
      double floor = HighestIdleWatts(options, group);
      // One busy core brings its whole host to the power of the slightest load. Where jobs share
      // hosts, that step is no one job's.
      if (info.allocates_shares || group.nodes_per_host > 1)
        floor = std::max(floor, working.least_busy_watts);
      kind.all_cores = std::max({floor, working.least_busy_watts, working.full_watts}) - floor;
      kind.each_gpu = std::max(0.0, power.gpu_busy_watts - power.gpu_idle_watts);
      base_ += group.nodes.size() * (floor + idle_gpus);
      const std::optional<uint32_t> sleep = power.First(PowerRole::kSleep);
      at_rest_ +=
          group.nodes.size() * (options.idle_seconds && sleep ? power.states[*sleep].idle_watts
                                                              : working.idle_watts + idle_gpus);
    }
    mean_per_node_ += kind.Of({{.gpus = kind.gpus}}) * group.nodes.size() / info.machine.num_nodes;
    least_per_node_ = std::min(least_per_node_, kind.Of({{.cores = 1}, !info.allocates_shares}));
    const auto alike = std::ranges::find_if(kinds_, [&kind](const Kind& other) {
      return std::tie(kind.cores, kind.gpus, kind.all_cores, kind.each_gpu) ==
             std::tie(other.cores, other.gpus, other.all_cores, other.each_gpu);
    });
    alike != kinds_.end() ? alike->nodes.Add(kind.nodes) : kinds_.push_back(std::move(kind));
  }
}

double JobWatts::Kind::Of(const Claim& claim) const {
  const double part = claim.whole ? 1 : std::min(1.0, 1.0 * claim.share.cores / cores);
  return part * all_cores + std::min(claim.share.gpus, gpus) * each_gpu;
}

double JobWatts::Of(const NodeList& nodes, const NodeShares& shares, uint32_t gpus) const {
  double watts = 0;
  const auto add = [&](const NodeSet& part, const Claim& claim) {
    ForEachKind(part, claim, [&watts](double each, uint32_t count) { watts += each * count; });
  };
  if (shares.empty()) {
    add(NodeSet(nodes), {{.gpus = gpus}});
  } else {
    ForEachShare(nodes, shares, [&add](NodeRange range, const NodeShare& share) {
      add(NodeSet(range), {share, false});
    });
  }
  return watts;
}

template <typename Visit>
void JobWatts::ForEachKind(const NodeSet& eligible, const Claim& claim, Visit visit) const {
  if (kinds_.size() == 1) return visit(kinds_.front().Of(claim), eligible.size());
  absl::InlinedVector<std::pair<double, uint32_t>, 8> found;
  for (const Kind& kind : kinds_) {
    if (const uint32_t count = eligible.Intersection(kind.nodes).size())
      found.emplace_back(kind.Of(claim), count);
  }
  std::ranges::sort(found, std::greater());
  for (const auto& [each, count] : found) visit(each, count);
}

double JobWatts::OnAny(const NodeSet& eligible, const Claim& claim, uint32_t count) const {
  double watts = 0;
  ForEachKind(eligible, claim, [&](double each, uint32_t of_kind) {
    watts += each * std::min(count, of_kind);
    count -= std::min(count, of_kind);
  });
  return watts;
}

uint32_t JobWatts::NodesWithin(const NodeSet& eligible, const Claim& claim, double watts) const {
  uint32_t count = 0;
  bool is_spent = false;
  ForEachKind(eligible, claim, [&](double each, uint32_t of_kind) {
    if (is_spent) return;
    const double taken =
        each > 0 ? std::clamp<double>(std::floor(watts / each), 0, of_kind) : of_kind;
    count += static_cast<uint32_t>(taken);
    watts -= taken * each;
    is_spent = taken < of_kind;
  });
  return count;
}

}  // namespace batchloop
