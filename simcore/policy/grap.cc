// After GRAP (Feng, Dong, Zhao and Lu, ICS 2023); docs/networks.md tells what is our reading.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "simcore/model/instants.h"
#include "simcore/model/status.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/backfill.h"
#include "simcore/scheduling/link_choice.h"

namespace batchloop {
namespace {

enum class Mode : uint8_t { kBalance, kCustom, kAdaptive };

uint32_t WantedSize(const JobRequest& request) {
  return std::clamp(request.preferred_nodes, request.nodes.min, request.nodes.max);
}

// Whether the same nodes are open to every waiting job.
bool AllJobsAreAlike(const ClusterView& view) {
  return view.maintenance().empty() && !view.is_mixed();
}

class Grap final : public Policy {
 public:
  Grap(Mode mode, bool backfills) : mode_(mode), backfills_(backfills) {}

  absl::Status Suits(const SimulationInfo& info) const override {
    if (!info.machine.reconfigurable)
      return BadInput("grap needs a platform whose topology is reconfigurable_dragonfly");
    return Policy::Suits(info);
  }

 private:
  bool resizes_at_points() const override { return true; }
  bool keeps_power_cap() const override { return false; }

  void Prepare(const SimulationInfo& info, Subscriptions& /*subscriptions*/) override {
    groups_ = info.machine.network_groups;
    ports_ = info.machine.ports_per_group;
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    Survey(view);
    StartHeads(view);
    for (const bool growing : {false, true}) {
      for (const Event& event : reply.events) {
        if (const auto* request = std::get_if<ResizeRequested>(&event.what))
          Answer(*request, growing, view);
        if (const auto* point = std::get_if<SchedulingPoint>(&event.what))
          Adapt(point->job, growing, view);
      }
      if (!growing) StartHeads(view);
    }
    if (const std::optional<JobIndex> head = view.queue().Head(); head && backfills_)
      Backfill(*head, view);
  }

  GroupShares SharesOf(const NodeSet& nodes) const {
    const std::vector<uint32_t> touched = BlocksTouching(nodes, groups_.front().size());
    GroupShares shares;
    shares.reserve(touched.size());
    for (const uint32_t group : touched)
      shares.push_back({group, nodes.Intersection(groups_[group]).size()});
    return shares;
  }

  GroupShares SharesOf(JobIndex job, const ClusterView& view) const {
    return SharesOf(NodeSet(view.job(job).nodes));
  }

  // The same, but it counts only the nodes that suit `other`.
  GroupShares SharesFor(JobIndex other, GroupShares shares, const NodeSet& nodes,
                        const ClusterView& view) const {
    if (!view.is_mixed()) return shares;
    const NodeSet useful = nodes.Intersection(view.job(other).demand->nodes);
    for (auto& [group, count] : shares) count = useful.Intersection(groups_[group]).size();
    return shares;
  }

  // Ports belong to whole groups, so this policy gives whole nodes.
  static NodeSet OpenTo(JobIndex job, const ClusterView& view) {
    return view.is_mixed() ? view.OpenTo(job).Intersection(view.free()) : view.OpenTo(job);
  }

  GroupRoom RoomIn(const NodeSet& free) const {
    GroupRoom room = room_;
    for (size_t i = 0; i < groups_.size(); ++i)
      room.groups[i].free = groups_[i].Intersection(free).size();
    return room;
  }

  GroupRoom RoomFor(JobIndex job, const NodeSet& free, const ClusterView& view) const {
    if (!view.is_mixed()) return RoomIn(free);
    const NodeSet in_service = view.job(job).demand->nodes.Without(view.out_of_service());
    GroupRoom room = RoomIn(free.Intersection(in_service));
    for (size_t i = 0; i < groups_.size(); ++i)
      room.groups[i].in_service = groups_[i].Intersection(in_service).size();
    return room;
  }

  bool CanRunWithout(JobIndex job, std::span<const JobIndex> victims,
                     const ClusterView& view) override {
    Survey(view);
    const auto suspended = view.suspended().find(job);
    const bool resumes = suspended != view.suspended().end();
    NodeSet open = resumes ? NodeSet(suspended->second.nodes) : OpenTo(job, view);
    for (const JobIndex victim : victims) {
      room_.Return(SharesOf(victim, view));
      if (!resumes)
        open.Add(NodeSet(view.job(victim).nodes).Intersection(NodesWithMemoryFor(job, view)));
    }
    if (!resumes)
      return Fit(RoomFor(job, open, view), view.job(job).request->nodes.min).has_value();
    const GroupShares shares = SharesOf(open);
    return shares.size() == 1 || std::none_of(shares.begin(), shares.end(), [this](GroupShare one) {
             return room_.groups[one.group].owned;
           });
  }

  // The nodes in service that will have the job's memory, whichever running jobs are preempted.
  NodeSet NodesWithMemoryFor(JobIndex job, const ClusterView& view) const {
    if (!view.is_mixed() || preemption() != Preemption::kSuspend) return view.InServiceFor(job);
    NodeList nodes;
    const Claim memory{{.memory = view.ClaimOf(job).share.memory}, false};
    view.rooms().ForEachFitting(view.InServiceFor(job), memory, [&nodes](uint32_t node) {
      nodes.Append({node, node + 1});
      return true;
    });
    return NodeSet(nodes);
  }

  void StartUrgent(JobIndex job, ClusterView& view) override {
    Survey(view);
    StartIfGroupsFit(job, view);
  }

  void Survey(const ClusterView& view) {
    room_.groups.clear();
    for (const NodeSet& group : groups_)
      room_.groups.push_back({group.Without(view.out_of_service()).size()});
    for (const auto& [key, nodes] : view.running()) room_.Take(SharesOf(key.second, view));
    room_ = RoomIn(view.free());
  }

  std::optional<GroupShares> Fit(const GroupRoom& room, uint32_t nodes) const {
    return room.Fit(nodes, mode_ != Mode::kAdaptive);
  }

  std::optional<GroupShares> FitNow(JobIndex job, uint32_t nodes, const ClusterView& view) const {
    if (AllJobsAreAlike(view)) return Fit(room_, nodes);
    return Fit(RoomFor(job, OpenTo(job, view), view), nodes);
  }

  // A job keeps what it can of its nodes.
  ClusterView::Assignment AssignmentFor(JobIndex job, const GroupShares& shares,
                                        const ClusterView& view) const {
    const NodeSet own(view.job(job).nodes);
    const NodeSet open = OpenTo(job, view);
    NodeSet nodes;
    for (const auto [group, count] : shares) {
      const NodeSet kept(own.Intersection(groups_[group]).Lowest(count));
      nodes.Add(kept);
      nodes.Add(NodeSet(open.Intersection(groups_[group]).Lowest(count - kept.size())));
    }
    const std::string* traffic = FindOrNull(view.job(job).request->attributes, kTrafficAttribute);
    const PairWeights weights = mode_ == Mode::kBalance ? EqualWeights(shares)
                                : mode_ == Mode::kCustom && traffic != nullptr
                                    ? WeightsOfTraffic(shares, *traffic)
                                    : WeightsBySize(shares);
    return {nodes.Lowest(nodes.size()), ChooseLinks(shares, weights, ports_)};
  }

  void Start(JobIndex job, const GroupShares& shares, ClusterView& view) {
    room_.Take(shares);
    view.StartOn(job, AssignmentFor(job, shares, view));
  }

  bool StartIfGroupsFit(JobIndex job, ClusterView& view) {
    const JobRequest& request = *view.job(job).request;
    std::optional<GroupShares> shares = FitNow(job, WantedSize(request), view);
    if (!shares) shares = FitNow(job, request.nodes.min, view);
    if (shares) Start(job, *shares, view);
    return shares.has_value();
  }

  void StartHeads(ClusterView& view) {
    while (const std::optional<JobIndex> head = view.queue().Head()) {
      if (!StartIfGroupsFit(*head, view)) return;
    }
  }

  // As in `easy`, but the head needs groups and their ports, not a number of nodes.
  void Backfill(JobIndex head, ClusterView& view) {
    if (view.queue().Least().nodes > view.FreeNodes()) return;
    const uint32_t need = view.job(head).request->nodes.min;
    GroupRoom later = RoomFor(head, view.free(), view);
    const auto in_the_way = [&](JobIndex job) {
      return SharesFor(head, SharesOf(job, view), NodeSet(view.job(job).nodes), view);
    };
    double shadow = view.now();
    for (const auto& [key, nodes] : view.running()) {
      if (ComesBefore(shadow, key.first) && Fit(later, need)) break;
      shadow = std::max(shadow, key.first);
      later.Return(in_the_way(key.second));
    }
    const bool waits_for_repair = !Fit(later, need);
    for (const auto& [key, nodes] : view.running()) {
      if (shadow == kNever && HasOvertakenForGood(key.second, head, view))
        later.Take(in_the_way(key.second));
    }
    const auto may_fit = [&view](JobQueue::Need least) { return least.nodes <= view.FreeNodes(); };
    absl::flat_hash_map<uint32_t, std::optional<GroupShares>> by_size;
    for (auto job = view.queue().FirstAfter(head, may_fit); job;
         job = view.queue().FirstAfter(*job, may_fit)) {
      const uint32_t size = view.job(*job).request->nodes.min;
      const auto [known, added] = by_size.try_emplace(size);
      if (added || !AllJobsAreAlike(view)) known->second = FitNow(*job, size, view);
      const std::optional<GroupShares> shares = known->second;
      if (!shares) continue;
      const double end = view.now() + view.job(*job).seconds;
      if (!waits_for_repair && (ComesBefore(shadow, end) || end == kNever)) {
        GroupRoom with_job = later;
        with_job.Take(*shares);
        if (!Fit(with_job, need)) continue;
        later = std::move(with_job);
      }
      Start(*job, *shares, view);
      by_size.clear();
    }
  }

  // What a running job can have, its own nodes and ports included.
  GroupRoom RoomToResize(JobIndex job, const ClusterView& view) const {
    GroupRoom room = RoomFor(job, OpenTo(job, view), view);
    const GroupShares own = SharesOf(job, view);
    for (const auto [group, nodes] : own) {
      room.groups[group].free += nodes;
      room.groups[group].owned &= own.size() == 1;
      room.groups[group].preferred = true;
    }
    return room;
  }

  bool Resize(JobIndex job, uint32_t size, bool answers, ClusterView& view) {
    const GroupRoom room = RoomToResize(job, view);
    std::optional<GroupShares> shares = Fit(room, size);
    // Even shares of fewer groups can need nodes that the job does not have.
    if (!shares && size < view.job(job).nodes.size()) shares = room.Fit(size, false);
    if (!shares) return false;
    view.MoveTo(job, AssignmentFor(job, *shares, view), answers);
    Survey(view);
    return true;
  }

  void Answer(const ResizeRequested& request, bool growing, ClusterView& view) {
    const uint64_t held = view.job(request.job).nodes.size();
    if (view.IsStillStopped(request.job) &&
        (growing ? request.num_nodes > held : request.num_nodes < held))
      Resize(request.job, request.num_nodes, true, view);
  }

  // While others wait, a job goes back to the size that it wants. Otherwise it grows.
  void Adapt(JobIndex job, bool growing, ClusterView& view) {
    const uint64_t held = view.job(job).nodes.size();
    if (!view.IsStillStopped(job) || growing == view.queue().Head().has_value()) return;
    const JobRequest& request = *view.job(job).request;
    if (!growing) {
      if (held > WantedSize(request)) Resize(job, WantedSize(request), false, view);
      return;
    }
    if (held == request.nodes.max) return;
    // The largest size that fits is one group's room, a multiple of that, or a sum of them.
    std::vector<uint32_t> sizes = {request.nodes.max};
    std::vector<uint32_t> rooms;
    for (const GroupRoom::Group& group : RoomToResize(job, view).groups)
      (group.owned ? sizes : rooms).push_back(group.free);
    std::sort(rooms.rbegin(), rooms.rend());
    for (uint32_t count = 1, sum = 0; count <= rooms.size(); ++count)
      sizes.insert(sizes.end(), {count * rooms[count - 1], sum += rooms[count - 1]});
    std::sort(sizes.rbegin(), sizes.rend());
    for (const uint32_t size : sizes) {
      if (size <= held || (size <= request.nodes.max && Resize(job, size, false, view))) return;
    }
  }

  Mode mode_;
  bool backfills_;
  std::vector<NodeSet> groups_;
  uint32_t ports_ = 0;
  GroupRoom room_;
};

}  // namespace

std::unique_ptr<Policy> MakeGrap(Parameters& parameters) {
  const auto mode = static_cast<Mode>(parameters.Choice("mode", {"balance", "custom", "adaptive"}));
  return std::make_unique<Grap>(mode, parameters.Flag("backfill", true));
}

}  // namespace batchloop
