#include "simcore/results/period_shares.h"

#include <algorithm>
#include <map>

#include "simcore/model/request_fit.h"

namespace batchloop {

std::span<const HeldShare> PeriodShares::Recorded(uint32_t period) const {
  const std::span<const HeldShare> all = run_.history.shares;
  // Tables ask for periods in nearly rising order, so the search widens from the last place.
  size_t low = next_;
  size_t high = next_;
  for (size_t step = 1; low > 0 && all[low - 1].period >= period; step *= 2)
    low -= std::min(low, step);
  for (size_t step = 1; high < all.size() && all[high].period <= period; step *= 2)
    high = std::min(all.size(), high + step);
  const std::span<const HeldShare> near = all.subspan(low, high - low);
  const auto first = std::ranges::lower_bound(near, period, {}, &HeldShare::period);
  const auto end = std::ranges::upper_bound(near, period, {}, &HeldShare::period);
  next_ = low + (end - near.begin());
  return {first, end};
}

NodeShares PeriodShares::AskedIn(const Period& period) const {
  if (run_.counts_cores()) return {{period.num_nodes, {}}};
  const Job& job = *run_.history.jobs[Raw(period.job)].job;
  NodeShares asked = SharesOfJob(job, period.num_nodes, 0);
  if (job.request.resources->num_gpus == 0) {
    for (ShareRun& part : asked) part.share.gpus = period.gpus_per_node;
  }
  return asked;
}

std::span<const HeldShare> PeriodShares::In(uint32_t period, const NodeSet& nodes) {
  if (const std::span<const HeldShare> recorded = Recorded(period); !recorded.empty())
    return recorded;
  on_whole_nodes_.clear();
  const auto add = [&](NodeRange range, const NodeShare& share) {
    const auto equal = std::ranges::find(on_whole_nodes_, share, &HeldShare::share);
    if (equal == on_whole_nodes_.end()) {
      on_whole_nodes_.push_back({period, share, NodeSet(range)});
    } else {
      equal->nodes.Add(NodeSet(range));
    }
  };
  const auto order = run_.history.node_orders.find(period);
  ForEachShare(order != run_.history.node_orders.end() ? order->second : nodes.Lowest(nodes.size()),
               AskedIn(run_.history.periods[period]), [&](NodeRange range, const NodeShare& asked) {
                 if (asked.cores > 0) return add(range, asked);
                 ForEachKind(run_.machine, {&range, 1}, [&](NodeRange part, const HostKind& kind) {
                   add(part, {kind.cores, asked.gpus, asked.memory});
                 });
               });
  return on_whole_nodes_;
}

void ForEachKeptMemory(const SuspendedSpan& span,
                       absl::FunctionRef<void(const NodeSet&, uint64_t)> visit) {
  if (span.kept.empty()) return visit(NodeSet(span.nodes), 0);
  std::map<uint64_t, NodeList> by_amount;
  ForEachShare(span.nodes, span.kept, [&by_amount](NodeRange range, const NodeShare& kept) {
    by_amount[kept.memory].Append(range);
  });
  for (const auto& [bytes, nodes] : by_amount) visit(NodeSet(nodes), bytes);
}

}  // namespace batchloop
