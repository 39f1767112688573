#include <absl/container/flat_hash_map.h>

#include <queue>

#include "simcore/scheduling/calendar.h"
#include "simcore/scheduling/node_timeline.h"
#include "simcore/scheduling/opening.h"

namespace batchloop {

namespace {

// A job is booked on nodes of its own, and keeps them unless it can start sooner on others. It can
// only do that if room has come free since its last try, so only those nodes need a look.
class NodeCalendar final : public RoomCalendar {
 public:
  explicit NodeCalendar(ClusterView& view) : view_(view), timelines_(view.rooms().size()) {}

  bool Open(const Starts& booked) override {
    withdrawn_.reset();
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const auto present = entry++;
      if (booked.contains(present->first)) continue;
      Withdraw(present->first, present->second.start);
      NoteWithdrawn();
    }
    const NodeSet lost = NodesBeyondPlanning(view_);
    bool holds = true;
    ForEachNode(TakeInChanges(), [&](uint32_t node) {
      if (timelines_[node].has_bookings() &&
          (HasNode(lost, node) || TimelineOf(node).is_overbooked()))
        holds = false;
    });
    return holds;
  }

  bool MayMoveUp(JobIndex index, double start) override {
    const auto entry = entries_.find(index);
    if (entry == entries_.end()) return true;
    const auto news = freed_.Since(std::exchange(entry->second.seen, freed_.end()));
    const ClusterView::Job& job = view_.job(index);
    if (!news || news->size() > job.demand->nodes.size()) return true;
    return std::any_of(news->begin(), news->end(), [&](uint32_t node) {
      if (!HasNode(job.demand->nodes, node)) return false;
      bool found = HasNode(entry->second.nodes, node);  // Its own booking hides the gap there.
      ForEachGap(job, node, view_.now(), start, [&found](double /*start*/, double /*end*/) {
        found = true;
        return false;
      });
      return found;
    });
  }

  void Withdraw(JobIndex job, double /*start*/) override {
    NoteWithdrawn();
    auto entry = entries_.extract(job);
    if (!entry) return;
    ForEachNode(entry.mapped().nodes, [&](uint32_t node) { timelines_[node].Withdraw(job); });
    withdrawn_.emplace(job, std::move(entry.mapped()));
  }

  double FirstFit(JobIndex index) override {
    const bool is_known = withdrawn_ && withdrawn_->first == index;
    const double known = is_known ? withdrawn_->second.start : kNever;
    const ClusterView::Job& job = view_.job(index);
    opening_ = FirstOpening(index, view_, [&](const NodeSet& nodes, double from) {
      return Earliest(job, nodes, from, known);
    });
    return std::min(opening_.time, known);
  }

  void Book(JobIndex index, double start) override {
    const ClusterView::Job& job = view_.job(index);
    NodeSet nodes;
    if (withdrawn_ && withdrawn_->first == index && withdrawn_->second.start == start) {
      nodes = std::move(withdrawn_->second.nodes);
      withdrawn_.reset();
    } else if (start != kNever) {
      nodes = ChooseNodes(index, start);
    }
    NoteWithdrawn();
    if (start == kNever) return;
    uint32_t rank = 0;
    ForEachNode(nodes, [&](uint32_t node) {
      const Claim claim{ShareOfRank(job.demand->shares, rank++), job.demand->claim.whole};
      timelines_[node].Book(
          {start, CapacityPlan::EndOf(start, job.seconds), index, view_.rooms().Need(claim, node)});
    });
    entries_[index] = {start, std::move(nodes), freed_.end()};
  }

  void Start(JobIndex job) override {
    const NodeSet nodes = entries_.at(job).nodes;
    const auto is_open = [&nodes](uint32_t node) { return HasNode(nodes, node); };
    if (view_.Find(job, view_.ClaimOf(job), view_.EndIfStarted(job), nodes.size(), is_open) ==
        nodes)
      view_.StartOnChosen(job, nodes.Lowest(nodes.size()));
  }

 private:
  struct Entry {
    double start = 0;
    NodeSet nodes;
    uint64_t seen = 0;  // in the log of freed nodes
  };

  static const NodeShare& ShareOfRank(const NodeShares& shares, uint32_t rank) {
    auto run = shares.begin();
    for (; rank >= run->nodes; ++run) rank -= run->nodes;
    return run->share;
  }

  const NodeTimeline& TimelineOf(uint32_t node) {
    timelines_[node].Update(view_.rooms(), node, view_.now());
    return timelines_[node];
  }

  template <typename Visitor>
  void ForEachGap(const ClusterView::Job& job, uint32_t node, double from, double before,
                  Visitor visit) {
    TimelineOf(node).ForEachGap(view_.rooms().Need(job.demand->claim, node), job.seconds, from,
                                before, visit);
  }

  // Returns the nodes whose jobs or service have changed since the last pass.
  NodeSet TakeInChanges() {
    const NodeLog& log = view_.rooms().changed();
    std::vector<NodeRange> ranges;
    if (const auto news = log.Since(std::exchange(seen_, log.end()))) {
      for (const uint32_t node : *news) ranges.push_back({node, node + 1});
    } else {
      ranges.push_back({0, view_.rooms().size()});
    }
    for (const auto& [key, size] : view_.running()) {
      if (ComesBefore(CapacityPlan::EndOf(view_.now(), 0), key.first)) break;
      const std::span<const NodeRange> overdue = view_.job(key.second).nodes.ranges();
      ranges.insert(ranges.end(), overdue.begin(), overdue.end());
    }
    NodeSet changed(ranges);
    ForEachNode(changed, [this](uint32_t node) {
      timelines_[node].MarkOutdated();
      freed_.Add(node);
    });
    return changed;
  }

  // The job that was withdrawn last does not get the same booking back.
  void NoteWithdrawn() {
    if (withdrawn_)
      ForEachNode(withdrawn_->second.nodes, [this](uint32_t node) { freed_.Add(node); });
    withdrawn_.reset();
  }

  // The first time from `from` on, and before `before`, at which enough of `nodes` have a gap.
  double Earliest(const ClusterView::Job& job, const NodeSet& nodes, double from, double before) {
    const uint32_t size = job.demand->size;
    gaps_.clear();
    ForEachNode(nodes, [&](uint32_t node) {
      if (!ComesBefore(from, before)) return;
      ForEachGap(job, node, from, before, [&](double start, double end) {
        gaps_.emplace_back(start, end);
        if (size == 1) before = start;
        return size > 1;
      });
    });
    std::sort(gaps_.begin(), gaps_.end());
    std::priority_queue<double, std::vector<double>, std::greater<>> ends;
    for (const auto& [start, end] : gaps_) {
      ends.push(end);
      while (ComesBefore(ends.top(), CapacityPlan::EndOf(start, job.seconds))) ends.pop();
      if (ends.size() >= size) return start;
    }
    return kNever;
  }

  NodeSet ChooseNodes(JobIndex index, double start) {
    const ClusterView::Job& job = view_.job(index);
    const uint32_t wanted = view_.CandidatesFor(job.demand->size);
    NodeList candidates;
    ForEachNode(opening_.nodes, [&](uint32_t node) {
      if (candidates.size() == wanted) return;
      ForEachGap(job, node, start, kNever, [&](double gap_start, double /*end*/) {
        if (!ComesBefore(start, gap_start)) candidates.Append({node, node + 1});
        return false;
      });
    });
    return NodeSet(view_.Choose(index, NodeSet(candidates), job.demand->size));
  }

  ClusterView& view_;
  std::vector<NodeTimeline> timelines_;  // by node
  absl::flat_hash_map<JobIndex, Entry> entries_;
  uint64_t seen_ = 0;  // in the view's log of changed nodes
  NodeLog freed_;
  std::optional<std::pair<JobIndex, Entry>> withdrawn_;
  Opening opening_;                              // from the last FirstFit()
  std::vector<std::pair<double, double>> gaps_;  // scratch
};

}  // namespace

std::unique_ptr<RoomCalendar> RoomCalendar::OfNodes(ClusterView& view) {
  return std::make_unique<NodeCalendar>(view);
}

}  // namespace batchloop
