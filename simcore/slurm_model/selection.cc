#include "simcore/slurm_model/selection.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

namespace batchloop::slurm_model {

namespace {

Offers OffersAmong(const NodeBits& nodes, Offers offers) {
  std::erase_if(offers, [&nodes](const Offer& offer) { return !nodes.Has(offer.node); });
  return offers;
}

}  // namespace

// The nodes taken so far, and the offers that are left. One that is used up has no cores.
class Selector::Basket {
 public:
  Basket(const Demand& demand, const Offers& all)
      : offers(all), demand_(demand), missing_cores_(demand.total_cores) {}

  int64_t missing_cores() const { return missing_cores_; }
  int64_t missing_nodes() const { return int64_t{demand_.wanted_nodes} - size(); }
  bool is_done() const { return missing_nodes() <= 0 && missing_cores_ <= 0; }
  bool takes_more() const { return !is_done() && size() < demand_.max_nodes; }
  bool has_room_for_one_only() const { return size() + 1 == demand_.max_nodes; }
  // Whether it has the least that it needs, given so many more nodes and cores.
  bool SufficesWith(int64_t nodes, int64_t cores) const {
    return size() + nodes >= demand_.min_nodes && cores >= missing_cores_;
  }

  // It takes all that it still needs, but leaves a task for each node that is yet to come.
  void Take(Offer& offer) {
    if (offer.cores == 0 || !takes_more()) return;
    int64_t cores = demand_.least_cores;
    if (demand_.total_cores > 0) {
      const int64_t later = std::max<int64_t>(0, int64_t{demand_.min_nodes} - size() - 1);
      cores = std::clamp(missing_cores_ - later * cores, cores, offer.cores);
      missing_cores_ -= cores;
    }
    taken.push_back({offer.node, cores});
    offer.cores = 0;
  }

  Offers offers;
  Offers taken;

 private:
  int64_t size() const { return static_cast<int64_t>(taken.size()); }

  const Demand& demand_;
  int64_t missing_cores_;
};

bool Selector::AreEnough(const Demand& demand, const Offers& offers) {
  if (demand.alternatives.empty()) return AreEnoughTogether(demand, offers);
  return std::ranges::any_of(demand.alternatives, [&](const NodeBits& nodes) {
    return AreEnoughTogether(demand, OffersAmong(nodes, offers));
  });
}

Offers Selector::Select(const Demand& demand, const Offers& offers, const NodeBits* avoided) {
  avoided_ = avoided;
  for (const NodeBits& nodes : demand.alternatives) {
    if (Offers taken = SelectAmongAll(demand, OffersAmong(nodes, offers)); !taken.empty())
      return taken;
  }
  return demand.alternatives.empty() ? SelectAmongAll(demand, offers) : Offers();
}

bool Selector::AreEnoughTogether(const Demand& demand, const Offers& offers) {
  if (offers.size() < demand.min_nodes) return false;
  for (const uint32_t node : demand.required_nodes) {
    if (!std::ranges::binary_search(offers, node, {}, &Offer::node)) return false;
  }
  if (demand.total_cores <= demand.least_cores * demand.min_nodes) return true;
  sizes_.resize(offers.size());
  std::ranges::transform(offers, sizes_.begin(), &Offer::cores);
  const auto end = sizes_.begin() + std::min<ptrdiff_t>(std::ssize(sizes_), demand.max_nodes);
  std::nth_element(sizes_.begin(), end, sizes_.end(), std::greater());
  return std::accumulate(sizes_.begin(), end, int64_t{0}) >= demand.total_cores;
}

// If the best nodes have too few cores, Slurm tries again and again without the poorest offers.
Offers Selector::SelectAmongAll(const Demand& demand, Offers offers) {
  if (!AreEnoughTogether(demand, offers)) return {};
  while (true) {
    Offers taken = Try(demand, offers);
    if (!taken.empty() || demand.total_cores == 0) return taken;
    const auto is_optional = [&demand](const Offer& offer) {
      return !std::ranges::binary_search(demand.required_nodes, offer.node);
    };
    int64_t poorest = INT64_MAX;
    for (const Offer& offer : offers) {
      if (is_optional(offer)) poorest = std::min(poorest, offer.cores);
    }
    size_t spare = offers.size() - demand.min_nodes;
    const auto drops = [&](const Offer& offer) {
      if (spare == 0 || offer.cores != poorest || !is_optional(offer)) return false;
      --spare;
      return true;
    };
    if (std::erase_if(offers, drops) == 0) return {};
  }
}

Offers Selector::Try(const Demand& demand, const Offers& offers) {
  Basket basket(demand, offers);
  for (const uint32_t node : demand.required_nodes)
    basket.Take(*std::ranges::lower_bound(basket.offers, node, {}, &Offer::node));
  const bool serial = demand.max_nodes == 1 && demand.least_cores == 1 && !demand.whole_nodes;
  if (demand.partition->least_loaded || (serial && site_.rules.serial_at_end)) {
    TakeInOrder(basket, !demand.partition->least_loaded);
  } else if (site_.layout.switches.empty()) {
    TakeConsecutive(basket);
  } else if (basket.takes_more()) {
    TakeInTree(basket);
  }
  if (!basket.SufficesWith(0, 0)) return {};
  std::ranges::sort(basket.taken, {}, &Offer::node);
  return std::move(basket.taken);
}

// Within a weight, the last node or else the least loaded one comes first.
void Selector::TakeInOrder(Basket& basket, bool last_first) const {
  std::ranges::stable_sort(basket.offers, {}, [&](const Offer& offer) {
    const auto cores = static_cast<double>(site_.layout.nodes[offer.node].capacity.cores);
    return std::pair(WeightOf(offer),
                     last_first ? -1.0 * offer.node : -static_cast<double>(offer.cores) / cores);
  });
  for (Offer& offer : basket.offers) basket.Take(offer);
}

void Selector::TakeConsecutive(Basket& basket) const {
  struct Run {
    std::span<Offer> offers;
    int64_t cores = 0;
  };
  std::vector<Run> runs;
  for (Offer& offer : basket.offers) {
    if (offer.cores == 0) continue;
    const Offer* last = runs.empty() ? nullptr : &runs.back().offers.back();
    if (last == nullptr || last->node + 1 != offer.node || WeightOf(*last) != WeightOf(offer))
      runs.push_back({{&offer, 0}});
    Run& run = runs.back();
    run = {{run.offers.data(), run.offers.size() + 1}, run.cores + offer.cores};
  }
  while (basket.takes_more() && !runs.empty()) {
    // The smallest run that is enough, or else the largest.
    const auto best = std::ranges::min_element(runs, {}, [&](const Run& run) {
      const bool enough = basket.SufficesWith(std::ssize(run.offers), run.cores);
      return std::tuple(WeightOf(run.offers.front()), !enough, enough ? run.cores : -run.cores);
    });
    if (basket.missing_nodes() <= 1) {
      Offer& tightest = *std::ranges::min_element(best->offers, {}, [&](const Offer& offer) {
        return offer.cores >= basket.missing_cores() ? offer.cores : INT64_MAX;
      });
      if (tightest.cores >= basket.missing_cores()) basket.Take(tightest);
    }
    for (Offer& offer : best->offers) {
      if (!basket.has_room_for_one_only() || offer.cores >= basket.missing_cores())
        basket.Take(offer);
    }
    runs.erase(best);
  }
}

void Selector::CountBelowSwitches(const Offers& offers) {
  const std::vector<Switch>& switches = site_.layout.switches;
  counts_.assign(switches.size(), 0);
  lowest_weights_.assign(switches.size(), kNever);
  for (const Offer& offer : offers) {
    const Node& node = site_.layout.nodes[offer.node];
    if (offer.cores == 0 || !switches[node.leaf].nodes.Has(offer.node)) continue;
    for (uint32_t index = node.leaf;; index = switches[index].parent) {
      ++counts_[index];
      lowest_weights_[index] = std::min(lowest_weights_[index], WeightOf(offer));
      if (switches[index].parent == index) break;
    }
  }
}

// A job spans no switches that are not joined. It stays below the highest one with enough nodes.
bool Selector::KeepBelowOneSwitch(Basket& basket) {
  const std::vector<Switch>& switches = site_.layout.switches;
  CountBelowSwitches(basket.offers);
  const Switch* top = nullptr;
  double weight = kNever;
  for (size_t index = 0; index < switches.size(); ++index) {
    const Switch& candidate = switches[index];
    const auto is_below = [&candidate](const Offer& offer) {
      return candidate.nodes.Has(offer.node);
    };
    if (counts_[index] == 0 || !basket.SufficesWith(counts_[index], INT64_MAX) ||
        !std::ranges::all_of(basket.taken, is_below) ||
        (top != nullptr && (candidate.level < top->level || lowest_weights_[index] > weight)))
      continue;
    top = &candidate;
    weight = lowest_weights_[index];
  }
  if (top == nullptr) return false;
  std::erase_if(basket.offers, [top](const Offer& offer) {
    return offer.cores == 0 || !top->nodes.Has(offer.node);
  });
  return true;
}

// Above 0 if the first is better: the smaller if both have enough nodes, and else the one that has,
// or whose parent has, or the larger.
int Selector::CompareSwitches(uint32_t one, uint32_t other, int64_t needed) const {
  const std::vector<Switch>& switches = site_.layout.switches;
  while (counts_[one] < needed && counts_[other] < needed &&
         switches[one].parent != switches[other].parent &&
         (switches[one].parent != one || switches[other].parent != other)) {
    one = switches[one].parent;
    other = switches[other].parent;
  }
  if (counts_[one] == counts_[other])
    return static_cast<int>(switches[other].level) - static_cast<int>(switches[one].level);
  const bool both_fit = std::min(counts_[one], counts_[other]) >= needed;
  return (counts_[one] < counts_[other]) == both_fit ? 1 : -1;
}

void Selector::TakeInTree(Basket& basket) {
  if (!KeepBelowOneSwitch(basket)) return;
  // It takes all nodes of the weights that are not enough, and chooses only among those of the
  // next.
  double weight = -1;
  while (true) {
    double next = kNever;
    for (const Offer& offer : basket.offers) {
      if (WeightOf(offer) > weight) next = std::min(next, WeightOf(offer));
    }
    if (next == kNever) return;
    weight = next;
    int64_t nodes = 0;
    int64_t cores = 0;
    for (const Offer& offer : basket.offers) {
      nodes += WeightOf(offer) <= weight ? 1 : 0;
      cores += WeightOf(offer) <= weight ? offer.cores : 0;
    }
    if (basket.SufficesWith(nodes, cores)) break;
  }
  std::erase_if(basket.offers, [&](const Offer& offer) { return WeightOf(offer) > weight; });
  CountBelowSwitches(basket.offers);
  for (Offer& offer : basket.offers) {
    if (WeightOf(offer) < weight) basket.Take(offer);
  }

  const Layout& layout = site_.layout;
  distances_.assign(layout.switches.size(), 0);
  const auto take_leaf = [&](uint32_t leaf) {
    for (Offer& offer : basket.offers) {
      if (layout.nodes[offer.node].leaf == leaf) basket.Take(offer);
    }
    counts_[leaf] = 0;
    for (uint32_t other = 0; other < distances_.size() && basket.takes_more(); ++other)
      distances_[other] += layout.Distance(leaf, other).value_or(UINT32_MAX);
  };
  std::set<uint32_t> used_leaves;
  for (const Offer& offer : basket.taken) used_leaves.insert(layout.nodes[offer.node].leaf);
  for (const uint32_t leaf : used_leaves) take_leaf(leaf);
  while (basket.takes_more()) {
    std::optional<uint32_t> best;
    for (uint32_t leaf = 0; leaf < counts_.size(); ++leaf) {
      if (layout.switches[leaf].level > 0 || counts_[leaf] == 0) continue;
      if (!best) best = leaf;
      const int order = CompareSwitches(leaf, *best, basket.missing_nodes());
      if (distances_[leaf] < distances_[*best] ? order >= 0
                                               : distances_[leaf] == distances_[*best] && order > 0)
        best = leaf;
    }
    if (!best) return;
    take_leaf(*best);
  }
}

}  // namespace batchloop::slurm_model
