#pragma once

#include <cstdint>
#include <vector>

#include "simcore/slurm_model/job.h"
#include "simcore/slurm_model/site.h"

namespace batchloop::slurm_model {

// So many cores of a node: those that a job could use, or those that it gets.
struct Offer {
  uint32_t node = 0;
  int64_t cores = 0;
};

using Offers = std::vector<Offer>;  // in the order of the nodes

// Chooses a job's nodes as select/cons_tres does: those of the lowest weight, and of those the
// switch or the run of consecutive nodes that fits most tightly.
class Selector {
 public:
  explicit Selector(const Site& site) : site_(site) {}

  // Whether any choice of the offers is enough. It is much faster than Select().
  bool AreEnough(const Demand& demand, const Offers& offers);
  // Empty if Slurm would find no place. Any `avoided` nodes weigh one more.
  Offers Select(const Demand& demand, const Offers& offers, const NodeBits* avoided = nullptr);

 private:
  class Basket;

  bool AreEnoughTogether(const Demand& demand, const Offers& offers);
  Offers SelectAmongAll(const Demand& demand, Offers offers);
  Offers Try(const Demand& demand, const Offers& offers);
  double WeightOf(const Offer& offer) const {
    return site_.layout.nodes[offer.node].weight +
           (avoided_ != nullptr && avoided_->Has(offer.node) ? 1 : 0);
  }
  void TakeInOrder(Basket& basket, bool last_first) const;
  void TakeConsecutive(Basket& basket) const;
  void TakeInTree(Basket& basket);
  bool KeepBelowOneSwitch(Basket& basket);
  void CountBelowSwitches(const Offers& offers);
  int CompareSwitches(uint32_t one, uint32_t other, int64_t needed) const;

  const Site& site_;
  const NodeBits* avoided_ = nullptr;  // during Select()
  // Kept so that they need no new memory.
  std::vector<int64_t> sizes_;
  std::vector<int64_t> counts_;  // by switch
  std::vector<double> lowest_weights_;
  std::vector<double> distances_;
};

}  // namespace batchloop::slurm_model
