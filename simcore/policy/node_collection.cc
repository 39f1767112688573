#include "simcore/policy/node_collection.h"

#include <algorithm>
#include <utility>

namespace batchloop {

namespace {

// A job that shrinks anyway gives more at no further cost, so its nodes count as worth this much.
constexpr double kDiscountOnceShrinking = 0.5;

bool CanNarrow(JobIndex job, const ClusterView& view) {
  const ClusterView::Job& its = view.job(job);
  return !its.shares.empty() && !its.demand->claim.share.Covers(LargestOf(its.shares));
}

}  // namespace

bool NodeCollection::CanGive(JobIndex job, const ClusterView& view) {
  return view.job(job).nodes.size() > view.job(job).request->nodes.min || CanNarrow(job, view);
}

uint64_t NodeCollection::MostFrom(const std::vector<JobIndex>& donors, const ClusterView& view) {
  uint64_t nodes = view.MostNodes();
  for (const JobIndex job : donors) {
    const ClusterView::Job& its = view.job(job);
    nodes += its.nodes.size() - (CanNarrow(job, view) ? 0 : its.request->nodes.min);
  }
  return nodes;
}

NodeCollection::NodeCollection(JobIndex receiver, const std::vector<JobIndex>& donors,
                               const ResizeLedger& ledger, const ClusterView& view)
    : ledger_(ledger), view_(view), trial_(receiver, view), useful_(trial_.nodes()) {
  const ClusterView::Job& its = view.job(receiver);
  all_suit_ = !view.is_mixed() && its.gpus_per_node == 0 &&
              trial_.nodes().size() == view.NodesWith(0).size();
  if (!all_suit_ && !its.nodes.empty())
    useful_ = useful_.Intersection(view.NodesWith(its.gpus_per_node)).Without(NodeSet(its.nodes));
  open_ = std::min(trial_.fitting(), view.OpenTo(receiver).size());
  // Under a power cap, a node that a job gives up brings its watts along, and a free one may not.
  if (all_suit_) open_ = std::min(open_, view.FreeNodesWithPower());
  most_ = open();
  for (const JobIndex job : donors) {
    const NodeList& nodes = view.job(job).nodes;
    const auto held = static_cast<uint32_t>(nodes.size());
    if (job == receiver || !(all_suit_ || useful_.Overlaps(NodeSet(nodes)))) continue;
    donors_.push_back({{job, held}, held});
    Offer(donors_.size() - 1);
    most_ += held - view.job(job).request->nodes.min;
  }
  if (all_suit_) return;
  for (Donor& donor : donors_)
    Set(donor, view.job(donor.job).request->nodes.min, CanNarrow(donor.job, view));
  most_ = open();
  for (Donor& donor : donors_) Set(donor, donor.held, false);
}

void NodeCollection::Set(Donor& donor, uint32_t size, bool narrows) {
  if (all_suit_) {
    open_ += std::exchange(donor.size, size) - size;
    return;
  }
  const uint32_t fitting_before = trial_.fitting();
  const ClusterView::Job& its = view_.job(donor.job);
  const NodeSet useful = NodeSet(its.nodes).Intersection(useful_);
  const auto change = [&](auto how) {
    if (!donor.gives()) return;
    const NodeSet kept = NodeSet(its.nodes.Prefix(donor.size)).Intersection(useful);
    (trial_.*how)(donor.job, useful.Without(kept), {});
    if (donor.narrows) (trial_.*how)(donor.job, kept, its.demand->claim.share);
  };
  change(&RoomTrial::Restore);
  donor.size = size;
  donor.narrows = narrows;
  change(&RoomTrial::Vacate);
  open_ += trial_.fitting() - fitting_before;
}

// Jobs go back to their least shares before any loses a node.
void NodeCollection::Offer(size_t donor) {
  const Donor& its = donors_[donor];
  if (!its.narrows && CanNarrow(its.job, view_)) {
    offers_.emplace(kNever, donor);
  } else if (const auto step = ledger_.LadderOf(its.job).Down(its.size)) {
    const bool is_cheaper = its.gives() && view_.job(its.job).request->resize_seconds > 0;
    offers_.emplace(-step->worth_per_node * (is_cheaper ? kDiscountOnceShrinking : 1), donor);
  }
}

void NodeCollection::Reach(uint32_t nodes) {
  while (open() < nodes && !offers_.empty()) {
    const size_t i = offers_.top().second;
    offers_.pop();
    Donor& donor = donors_[i];
    const SizeLadder& ladder = ledger_.LadderOf(donor.job);
    if (!donor.narrows && CanNarrow(donor.job, view_)) {
      Set(donor, donor.size, true);
    } else if (const std::optional<SizeLadder::Step> step = ladder.Down(donor.size)) {
      const uint32_t lost = std::min(donor.size - step->size, nodes - open());
      Set(donor, ladder.FastestUpTo(donor.size - lost), donor.narrows);
    }
    Offer(i);
  }
  ReleaseNeedlessDonors(nodes);
}

// A later donor may have given enough by itself, or an earlier one only what is of no use.
void NodeCollection::ReleaseNeedlessDonors(uint32_t nodes) {
  offers_ = {};
  for (size_t i = 0; i < donors_.size(); ++i) {
    if (Donor& donor = donors_[i]; donor.gives()) {
      const Donation planned = donor;
      Set(donor, donor.held, false);
      if (open() < nodes) Set(donor, planned.size, planned.narrows);
    }
    Offer(i);
  }
}

uint32_t NodeCollection::ReachWhatIsWorthIt(const SizeLadder& ladder, uint32_t own) {
  uint32_t size = ladder.FastestUpTo(own + open());
  while (const std::optional<SizeLadder::Step> step = ladder.Up(size, own + most_)) {
    const std::vector<Donor> before = donors_;
    Reach(step->size - own);
    double worth_lost = 0;
    for (size_t i = 0; i < donors_.size(); ++i) {
      if (donors_[i].size != before[i].size)
        worth_lost += ledger_.LadderOf(donors_[i].job).Worth(donors_[i].size, before[i].size);
    }
    if (ladder.Worth(size, step->size) <= kClearlyMore * worth_lost) {
      for (size_t i = 0; i < donors_.size(); ++i) {
        if (donors_[i].gives() || before[i].gives())
          Set(donors_[i], before[i].size, before[i].narrows);
      }
      break;
    }
    size = step->size;
  }
  return size;
}

std::vector<Donation> NodeCollection::Donations() const {
  std::vector<Donation> donations;
  for (const Donor& donor : donors_) {
    if (donor.gives()) donations.push_back({donor.job, donor.size, donor.narrows});
  }
  return donations;
}

double NodeCollection::Cost() const {
  double seconds = 0;
  for (const Donation& donation : Donations()) seconds += ResizeLedger::CostOf(donation.job, view_);
  return seconds;
}

double NodeCollection::Loss() const {
  double loss = 0;
  for (const Donor& donor : donors_) {
    if (donor.gives()) loss += ledger_.LadderOf(donor.job).Gain(donor.size, donor.held);
  }
  return loss;
}

}  // namespace batchloop
