#include "simcore/scheduling/node_trades.h"

#include <algorithm>
#include <queue>

#include "simcore/scheduling/room_trial.h"

namespace batchloop {

namespace {

std::vector<uint32_t> Listed(std::span<const NodeRange> ranges) {
  std::vector<uint32_t> nodes;
  for (const NodeRange range : ranges) {
    for (uint32_t node = range.begin; node < range.end; ++node) nodes.push_back(node);
  }
  return nodes;
}

NodeSet Only(uint32_t node) { return NodeSet(NodeRange{node, node + 1}); }

}  // namespace

NodeTrades::NodeTrades(ClusterView& view, Fairness fairness)
    : view_(view), fairness_(fairness), entries_(ResizableJobs(view)) {}

double NodeTrades::LevelAt(const Entry& entry, int64_t size) const {
  const int64_t weight = fairness_.by_range ? std::max<int64_t>(1, entry.max - entry.min) : 1;
  return static_cast<double>(size - entry.*fairness_.base) / static_cast<double>(weight);
}

// For a job with whole nodes, that is more than it holds.
NodeShare NodeTrades::LeastShareOf(JobIndex job) const {
  const ClusterView::Job& its = view_.job(job);
  return its.shares.empty() ? NodeShare{UINT32_MAX, UINT32_MAX, kUnlimitedMemory}
                            : its.demand->claim.share;
}

int64_t NodeTrades::FreeFor(const Entry& newcomer) const {
  return view_.Fits(newcomer.job) ? view_.FreeFor(newcomer.job) : 0;
}

bool NodeTrades::Admit(Entry newcomer, int64_t size, Bound floor) {
  const JobIndex job = newcomer.job;
  const int64_t allowed = view_.MostNewNodes(job);
  if (allowed < size) return false;
  if (FreeFor(newcomer) < size && !MakeRoom(job, size, floor)) return false;
  if (HasSchedulingPoints(view_.job(job).request->type)) {
    newcomer.size = size;
    entries_.push_back(newcomer);
  } else if (size < newcomer.max) {
    // It cannot grow later, so it gets its part of the open nodes now.
    const auto part = static_cast<int64_t>(view_.OpenTo(job).size() / view_.queue().size());
    size = std::clamp(part, size, std::min(newcomer.max, allowed));
  }
  view_.Start(job, size);
  return true;
}

// First jobs go back to their least shares, and then those furthest above the level lose nodes.
bool NodeTrades::MakeRoom(JobIndex job, int64_t size, Bound floor) {
  const std::tuple attempt(view_.job(job).demand->id, size, floor == &Entry::min,
                           view_.maintenance().empty() ? 0 : view_.job(job).seconds);
  if (entries_.empty() || hopeless_.contains(attempt)) return false;
  RoomTrial trial(job, view_);
  std::vector<bool> narrowed(entries_.size());
  std::vector<std::vector<uint32_t>> nodes(entries_.size());
  std::priority_queue<std::pair<double, size_t>> donors;
  const auto offer = [&](size_t i) {
    const Entry& entry = entries_[i];
    const auto left = static_cast<int64_t>(nodes[i].size());
    // Only the last ranks can leave, so it is of use only if a node that suits is among those.
    if (std::any_of(nodes[i].begin() + std::min(entry.*floor, left), nodes[i].end(),
                    [&trial](uint32_t node) { return HasNode(trial.nodes(), node); })) {
      donors.emplace(LevelAt(entry, left), i);
    }
  };
  for (size_t i = 0; i < entries_.size(); ++i) {
    const JobIndex other = entries_[i].job;
    const NodeSet held(view_.job(other).nodes);
    nodes[i] = Listed(view_.job(other).nodes.ranges());
    narrowed[i] = trial.fitting() < size && held.Overlaps(trial.nodes()) &&
                  !LeastShareOf(other).Covers(view_.ClaimOf(other).share);
    if (narrowed[i]) trial.Vacate(other, held, LeastShareOf(other));
    offer(i);
  }
  while (trial.fitting() < size) {
    if (donors.empty()) {
      // A reservation may be open to the next job of the same demand.
      if (view_.reservations().empty()) hopeless_.insert(attempt);
      return false;
    }
    const size_t i = donors.top().second;
    donors.pop();
    const JobIndex donor = entries_[i].job;
    if (narrowed[i]) trial.Restore(donor, Only(nodes[i].back()), LeastShareOf(donor));
    trial.Vacate(donor, Only(nodes[i].back()));
    nodes[i].pop_back();
    offer(i);
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    const auto left = static_cast<int64_t>(nodes[i].size());
    if (std::exchange(entry.size, left) > left) view_.ResizeAhead(entry.job, left);
    if (narrowed[i])
      view_.Reshare(entry.job, LeastShareOf(entry.job).cores, LeastShareOf(entry.job).gpus);
  }
  return true;
}

void NodeTrades::Grow(Bound ceiling) {
  DealNodes(ceiling, false);
  if (ceiling == &Entry::max) DealShares(false);
}

void NodeTrades::DealAfresh() {
  DealNodes(&Entry::max, true);
  DealShares(true);
}

NodeShare& NodeTrades::PlannedRoom(uint32_t node) {
  return rooms_.try_emplace(node, view_.rooms().room(node)).first->second;
}

// The plan counts on nodes that are still leaving. The job that is to have them grows in a later
// pass, and meanwhile no further job shrinks for it.
void NodeTrades::DealNodes(Bound ceiling, bool evens_out) {
  rooms_.clear();
  std::vector<Growth> growths(entries_.size());
  std::priority_queue<std::pair<double, size_t>, std::vector<std::pair<double, size_t>>,
                      std::greater<>>
      neediest;
  int64_t wanted = 0;
  for (const Entry& entry : entries_) wanted += std::max<int64_t>(0, entry.*ceiling - entry.size);
  if (wanted == 0) return;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    const ClusterView::Job& job = view_.job(entry.job);
    growths[i].nodes = Listed(job.nodes.ranges());
    if (entry.size >= entry.*ceiling) continue;
    const auto most = static_cast<uint32_t>(std::min<int64_t>(wanted, UINT32_MAX));
    growths[i].open =
        Listed(view_.Find(entry.job, view_.ClaimOf(entry.job), job.limit, most).ranges());
    std::reverse(growths[i].open.begin(), growths[i].open.end());
    neediest.emplace(LevelAt(entry, entry.size + 1), i);
  }
  while (!neediest.empty()) {
    const size_t i = neediest.top().second;
    neediest.pop();
    if (!Gain(i, growths) && !(evens_out && TakeFromRicher(i, growths))) continue;
    const auto size = static_cast<int64_t>(growths[i].nodes.size());
    if (size < entries_[i].*ceiling) neediest.emplace(LevelAt(entries_[i], size + 1), i);
  }
  for (const bool growing : {false, true}) {
    for (size_t i = 0; i < entries_.size(); ++i) {
      Entry& entry = entries_[i];
      auto size = static_cast<int64_t>(growths[i].nodes.size());
      if (growing && size > entry.size)
        size = std::min(size, entry.size + view_.RoomToGrow(entry.job));
      if (growing ? size <= entry.size : size >= entry.size) continue;
      entry.size = size;
      view_.ResizeAhead(entry.job, size);
    }
  }
}

bool NodeTrades::Gain(size_t entry, std::vector<Growth>& growths) {
  const Claim claim = view_.ClaimOf(entries_[entry].job);
  for (auto& [nodes, open] = growths[entry]; !open.empty();) {
    const uint32_t node = open.back();
    open.pop_back();
    const NodeShare need = view_.rooms().Need(claim, node);
    if (!PlannedRoom(node).Covers(need)) continue;
    PlannedRoom(node) -= need;
    nodes.push_back(node);
    return true;
  }
  return false;
}

// The job gets the last node of the job furthest above the level, of those whose last node it can
// use, unless that would put it above the other.
bool NodeTrades::TakeFromRicher(size_t entry, std::vector<Growth>& growths) {
  const NodeRooms& rooms = view_.rooms();
  const JobIndex job = entries_[entry].job;
  std::vector<uint32_t>& own = growths[entry].nodes;
  const NodeSet suitable =
      view_.InServiceFor(job).Intersection(view_.NodesWith(view_.job(job).gpus_per_node));
  const auto room_without = [&](size_t donor) {
    const uint32_t node = growths[donor].nodes.back();
    return PlannedRoom(node) + rooms.Need(view_.ClaimOf(entries_[donor].job), node);
  };
  std::optional<size_t> richest;
  double level = LevelAt(entries_[entry], static_cast<int64_t>(own.size()) + 1);
  for (size_t other = 0; other < entries_.size(); ++other) {
    const auto left = static_cast<int64_t>(growths[other].nodes.size()) - 1;
    const uint32_t node = growths[other].nodes.back();
    if (left >= entries_[other].min && LevelAt(entries_[other], left) >= level &&
        HasNode(suitable, node) &&
        room_without(other).Covers(rooms.Need(view_.ClaimOf(job), node)) &&
        std::find(own.begin(), own.end(), node) == own.end()) {
      richest = other;
      level = LevelAt(entries_[other], left);
    }
  }
  if (!richest) return false;
  const uint32_t node = growths[*richest].nodes.back();
  const NodeShare room = room_without(*richest) - rooms.Need(view_.ClaimOf(job), node);
  PlannedRoom(node) = room;
  growths[*richest].nodes.pop_back();
  std::erase(growths[entry].open, node);
  own.push_back(node);
  return true;
}

// The jobs with ranges of cores or GPUs take turns to get one more of each, on all their nodes.
void NodeTrades::DealShares(bool evens_out) {
  rooms_.clear();
  std::vector<std::pair<JobIndex, NodeShare>> planned;
  for (const Entry& entry : entries_) {
    const ClusterView::Job& job = view_.job(entry.job);
    const CountRange cores = job.request->resources->cores_per_node;
    const CountRange gpus = job.request->gpus_per_node;
    if (job.shares.empty() || (cores.min == cores.max && gpus.min == gpus.max)) continue;
    const NodeShare present = LargestOf(job.shares);
    const NodeShare first = evens_out ? LeastShareOf(entry.job) : present;
    ForEachNode(job.nodes, [&](uint32_t node) { PlannedRoom(node) += present - first; });
    planned.emplace_back(entry.job, first);
  }
  const auto widen = [this](JobIndex job, NodeShare& share, uint32_t cores, uint32_t gpus) {
    const NodeShare wider = view_.ShareWith(job, cores, gpus);
    bool fits = true;
    ForEachNode(view_.job(job).nodes,
                [&](uint32_t node) { fits = fits && PlannedRoom(node).Covers(wider - share); });
    if (!fits) return false;
    ForEachNode(view_.job(job).nodes, [&](uint32_t node) { PlannedRoom(node) -= wider - share; });
    share = wider;
    return true;
  };
  for (bool widened = true; std::exchange(widened, false);) {
    for (auto& [job, share] : planned) {
      const JobRequest& request = *view_.job(job).request;
      if (share.gpus < request.gpus_per_node.max)
        widened |= widen(job, share, share.cores, share.gpus + 1);
      if (share.cores < request.resources->cores_per_node.max)
        widened |= widen(job, share, share.cores + 1, share.gpus);
    }
  }
  for (const bool growing : {false, true}) {
    for (const auto& [job, share] : planned) {
      const NodeShare present = LargestOf(view_.job(job).shares);
      const NodeShare most = growing ? view_.WidestShare(job) : present;
      const uint32_t cores = std::min(share.cores, most.cores);
      const uint32_t gpus = std::min(share.gpus, most.gpus);
      if (cores != present.cores || gpus != present.gpus) view_.Reshare(job, cores, gpus);
    }
  }
}

}  // namespace batchloop
