#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <vector>

#include "simcore/scheduling/size_plan.h"

namespace batchloop {

// The sizes that a malleable policy wants in a mixed view. There a node that one job gives up may
// be of no use to another, so it goes node by node, and acts on the view at once.
class NodeTrades final : public Sizing {
 public:
  NodeTrades(ClusterView& view, Fairness fairness);

  int64_t FreeFor(const Entry& newcomer) const override;
  bool Admit(Entry newcomer, int64_t size, Bound floor) override;
  void Grow(Bound ceiling) override;
  void DealAfresh() override;

 private:
  struct Growth {
    std::vector<uint32_t> nodes;  // the present ones, and then those that it is to gain
    std::vector<uint32_t> open;   // those that it may gain, the best last
  };

  double LevelAt(const Entry& entry, int64_t size) const;
  NodeShare LeastShareOf(JobIndex job) const;
  bool MakeRoom(JobIndex job, int64_t size, Bound floor);

  void DealNodes(Bound ceiling, bool evens_out);
  bool Gain(size_t entry, std::vector<Growth>& growths);
  bool TakeFromRicher(size_t entry, std::vector<Growth>& growths);
  void DealShares(bool evens_out);
  NodeShare& PlannedRoom(uint32_t node);

  ClusterView& view_;
  Fairness fairness_;
  std::vector<Entry> entries_;
  absl::flat_hash_map<uint32_t, NodeShare> rooms_;  // as planned, where that is not the view's
  // The demands, sizes and floors for which no room could be made, with the planned time if
  // maintenance is to come.
  absl::flat_hash_set<std::tuple<uint32_t, int64_t, bool, double>> hopeless_;
};

}  // namespace batchloop
