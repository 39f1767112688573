// EASY for jobs that can be resized. On rigid jobs it takes the same steps as easy.cc.
//
// A shrink takes effect only at the job's next scheduling point, which may be hours away. So no job
// is started on nodes that have yet to come free: it stays in the queue, keeps its promise, and
// takes whichever nodes are free first.
#include <absl/container/btree_map.h>

#include <algorithm>
#include <cmath>
#include <queue>

#include "simcore/policy/growth_room.h"
#include "simcore/policy/node_collection.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/backfill.h"

namespace batchloop {

namespace {

// Each try to make room for a job takes a search, so a pass has only so many.
constexpr int kMostTries = 4;

class MalleablePass {
 public:
  MalleablePass(const StepReply& reply, ResizeLedger& ledger, ClusterView& view)
      : reply_(reply), ledger_(ledger), view_(view) {}

  void Run() {
    if (view_.queue().Head()) ledger_.TakeBackResizes(view_);
    AnswerRequests(false);
    StartHeads();
    const std::optional<JobIndex> head = view_.queue().Head();
    if (head) {
      const bool shrinks_may_help = !view_.MeetsLowerCap(*head);
      PromisePowerTo(*head, view_);
      if (shrinks_may_help) MakeRoomForHead(*head);
    }
    AnswerRequests(true);
    BackfillInOrder(view_);
    if (head && donations_.empty()) MakeRoomBehind(*head);
    DealFreeNodes();
    if (!head && view_.leaving().empty()) EvenOut();
    view_.Offer(withheld_);
    // They come last, so that nothing above has counted on their nodes.
    for (const Donation& donation : donations_) Shrink(donation);
  }

 private:
  uint32_t SizeOf(JobIndex job) const { return view_.job(job).nodes.size(); }
  const JobRequest& RequestOf(JobIndex job) const { return *view_.job(job).request; }

  void AnswerRequests(bool growing) {
    for (const Event& event : reply_.events) {
      const auto* request = std::get_if<ResizeRequested>(&event.what);
      if (request == nullptr || !view_.IsStillStopped(request->job)) continue;
      const JobIndex job = request->job;
      if (growing ? request->num_nodes <= SizeOf(job) : request->num_nodes >= SizeOf(job)) continue;
      if (growing) {
        GrowthRoom room(view_);
        const uint32_t more = request->num_nodes - SizeOf(job);
        const double delay = RequestOf(job).resize_seconds;
        if (IsDonor(job) || more > room.NodesFor(job, delay)) continue;
        room.Grow(job, delay, more, [&] { view_.Grant(*request); });
      } else {
        view_.Grant(*request);
      }
      ledger_.Spare(job);
    }
  }

  bool IsDonor(JobIndex job) const {
    return std::ranges::any_of(donations_, [job](const Donation& one) { return one.job == job; });
  }

  // A malleable job starts at its least size. The nodes that it is dealt in the same step are part
  // of its start, and cost nothing.
  void StartHeads() {
    while (const std::optional<JobIndex> head = view_.queue().Head()) {
      if (!view_.Fits(*head)) return;
      const JobRequest& request = RequestOf(*head);
      if (HasSchedulingPoints(request.type)) {
        view_.Start(*head, request.nodes.min);
      } else {
        view_.StartAtLargest(*head, SizeForGood(*head));
      }
    }
  }

  // For a job that the policy cannot resize later: its preferred size, or its part of the open
  // nodes if that is more.
  uint32_t SizeForGood(JobIndex job) const {
    const JobRequest& request = RequestOf(job);
    if (request.nodes.min == request.nodes.max) return request.nodes.min;
    const uint32_t open = view_.OpenTo(job).size();
    const auto part = static_cast<uint32_t>(open / view_.queue().size());
    return SizeLadder(request, ledger_.dealing())
        .FastestUpTo(std::min(open, std::max({request.nodes.min, request.preferred_nodes, part})));
  }

  std::vector<JobIndex> PossibleDonors() {
    std::vector<JobIndex> jobs = ledger_.ResizableJobs(view_);
    std::erase_if(jobs, [this](JobIndex job) { return !NodeCollection::CanGive(job, view_); });
    return jobs;
  }

  void MakeRoomForHead(JobIndex head) {
    const std::vector<JobIndex> donors = PossibleDonors();
    uint32_t need = RequestOf(head).nodes.min;
    if (donors.empty() || NodeCollection::MostFrom(donors, view_) < need) return;
    const double wait = SecondsBetween(view_.now(), GrowthRoom(view_).shadow_time());
    NodeCollection collection(head, donors, ledger_, view_);
    if (collection.most() < need) return;
    collection.Reach(need);
    // A promised start that has come says nothing: the head waits for a job past its estimate.
    if (wait > 0 && !ledger_.IsWorthIt(wait, collection.Cost())) return;
    if (view_.queue().size() == 1) {
      collection.ReachWhatIsWorthIt(SizeLadder(RequestOf(head), ledger_.dealing()), 0);
    } else {
      // One resize may as well serve the next jobs too.
      const auto any = [](JobQueue::Need /*need*/) { return true; };
      for (auto next = view_.queue().FirstAfter(head, any);
           next && TakesTheSameWholeNodes(*next, head) &&
           need + RequestOf(*next).nodes.min <= collection.most();
           next = view_.queue().FirstAfter(*next, any)) {
        need += RequestOf(*next).nodes.min;
      }
      collection.Reach(need);
    }
    Accept(collection, head, head);
  }

  bool TakesTheSameWholeNodes(JobIndex job, JobIndex other) const {
    if (!view_.is_mixed())
      return RequestOf(job).gpus_per_node.min == RequestOf(other).gpus_per_node.min;
    const JobDemand& demand = *view_.job(job).demand;
    return demand.claim.whole && demand.family == view_.job(other).demand->family;
  }

  // Makes room for the first job that could be backfilled. The jobs whose end the head waits for
  // give nothing, since that would slow them down.
  void MakeRoomBehind(JobIndex head) {
    if (view_.queue().size() == 1) return;
    std::vector<JobIndex> donors = PossibleDonors();
    if (donors.empty() || NodeCollection::MostFrom(donors, view_) < view_.queue().Least().nodes)
      return;
    const GrowthRoom room(view_);
    std::erase_if(donors, [&](JobIndex job) {
      return !ComesBefore(room.shadow_time(), view_.job(job).limit) ||
             ledger_.HasJustResized(job, view_);
    });
    if (donors.empty()) return;
    const uint64_t most = NodeCollection::MostFrom(donors, view_);
    const auto might_start = [&](JobQueue::Need need) {
      return need.nodes <= most &&
             (EndsBy(room.shadow_time(), need.walltime, view_) || need.nodes <= room.spare_nodes());
    };
    const double wait = SecondsBetween(view_.now(), room.shadow_time());
    std::optional<JobIndex> job = view_.queue().FirstAfter(head, might_start);
    for (int tries = 0; job && tries < kMostTries; ++tries) {
      NodeCollection collection(*job, donors, ledger_, view_);
      const uint32_t need = RequestOf(*job).nodes.min;
      if (collection.open() < need && need <= collection.most() && !view_.MeetsLowerCap(*job)) {
        collection.Reach(need);
        if (ledger_.IsWorthIt(wait, collection.Cost())) return Accept(collection, *job, head);
      }
      job = view_.queue().FirstAfter(*job, might_start);
    }
  }

  // What is free already is kept for the waiting job. The head's promise cannot be worked out
  // without those nodes, so all that suit the head are kept too.
  void Accept(const NodeCollection& collection, JobIndex receiver, JobIndex head) {
    donations_ = collection.Donations();
    for (const Donation& donation : donations_) ledger_.Spare(donation.job);
    withheld_ = view_.Withhold(GrowthRoom::NodesThatSuit(receiver, view_));
    withheld_.Add(view_.Withhold(GrowthRoom::NodesThatSuit(head, view_)));
  }

  void Shrink(const Donation& donation) {
    const JobIndex job = donation.job;
    if (donation.size < SizeOf(job)) view_.ResizeAhead(job, donation.size);
    if (donation.narrows) {
      const NodeShare& least = view_.job(job).demand->claim.share;
      view_.Reshare(job, least.cores, least.gpus);
    }
    ledger_.NoteDecision(job, view_);
  }

  // By how much a growth puts off the job's planned end.
  double DelayOf(JobIndex job) const {
    const bool has_just_started = view_.job(job).start == ClusterView::StartStatus::kUnsent;
    return has_just_started || ledger_.GrowthMakesUpForItsCost(RequestOf(job))
               ? 0
               : RequestOf(job).resize_seconds;
  }

  // What the next nodes of each job are worth, the most first. Of equal ones, the oldest job's.
  struct Bid {
    double worth_per_node = 0;
    JobIndex job{};

    bool operator<(const Bid& other) const {
      return std::tie(worth_per_node, other.job) < std::tie(other.worth_per_node, job);
    }
  };

  std::priority_queue<Bid> BidsOf(const std::vector<JobIndex>& jobs) const {
    std::vector<Bid> bids;
    for (const JobIndex job : jobs) {
      if (const auto step = ledger_.LadderOf(job).Up(SizeOf(job)))
        bids.push_back({step->worth_per_node, job});
    }
    return {bids.begin(), bids.end()};
  }

  void DealFreeNodes() {
    // This also opens the accounts of the jobs that have just started.
    const std::vector<JobIndex> jobs = ledger_.ResizableJobs(view_);
    if (jobs.empty() || (view_.MostNodes() == 0 && !view_.is_mixed())) return;
    GrowthRoom room(view_);
    absl::btree_map<JobIndex, uint32_t> grown_from;
    for (auto bids = BidsOf(jobs); !bids.empty() && view_.MostNodes() > 0;) {
      const JobIndex job = bids.top().job;
      bids.pop();
      const uint32_t size = SizeToGrowTo(job, room, bids.empty() ? 0 : bids.top().worth_per_node);
      if (size == SizeOf(job)) continue;
      grown_from.try_emplace(job, SizeOf(job));
      room.Grow(job, DelayOf(job), size - SizeOf(job), [&] { view_.ResizeAhead(job, size); });
      ledger_.NoteDecision(job, view_);
      if (const auto step = ledger_.LadderOf(job).Up(size)) bids.push({step->worth_per_node, job});
    }
    view_.is_mixed() ? WidenShares(jobs, room) : PlaceGrowthInOnePiece(grown_from);
  }

  // Jobs that take turns end up with their nodes interleaved. Where any node will do, each gives
  // them back, and the placement then chooses all of a job's new nodes at once.
  void PlaceGrowthInOnePiece(const absl::btree_map<JobIndex, uint32_t>& grown_from) {
    if (grown_from.size() < 2 || !view_.maintenance().empty() || !view_.leaving().empty()) return;
    if (view_.is_capped()) return;  // Other nodes may draw more.
    const auto needs_rare_gpus = [this](uint32_t gpus) {
      return view_.NodesWith(gpus).size() < view_.NodesWith(0).size();
    };
    const std::optional<JobIndex> head = view_.queue().Head();
    if (head && needs_rare_gpus(RequestOf(*head).gpus_per_node.min)) return;
    std::vector<std::pair<JobIndex, uint32_t>> sizes;
    for (const auto& [job, before] : grown_from) {
      if (needs_rare_gpus(view_.job(job).gpus_per_node)) continue;
      sizes.emplace_back(job, SizeOf(job));
      view_.ResizeAhead(job, before);
    }
    for (const auto& [job, size] : sizes) view_.ResizeAhead(job, size);
  }

  // The job takes steps until they pay together, and more while they beat the next job's bid.
  uint32_t SizeToGrowTo(JobIndex job, const GrowthRoom& room, double next_bid) {
    const SizeLadder& ladder = ledger_.LadderOf(job);
    const uint32_t held = SizeOf(job);
    const uint32_t most = ladder.FastestUpTo(held + room.NodesFor(job, DelayOf(job)));
    const double cost = ResizeLedger::CostOf(job, view_);
    if (most <= held || !ledger_.PaysOrCallWhenItDoes(job, ladder.Gain(held, most), cost, view_))
      return held;
    uint32_t size = held;
    while (const std::optional<SizeLadder::Step> step = ladder.Up(size, most)) {
      if (step->worth_per_node <= next_bid &&
          ledger_.Pays(job, ladder.Gain(held, size), cost, view_))
        break;
      size = step->size;
    }
    return size;
  }

  // Jobs with a range of cores or GPUs take what is left on their nodes, the newest first, since
  // the others have given way to it. No curve tells of those, so they count as scaling perfectly.
  void WidenShares(const std::vector<JobIndex>& jobs, const GrowthRoom& room) {
    for (auto job = jobs.rbegin(); job != jobs.rend(); ++job) {
      const JobRequest& request = RequestOf(*job);
      if (view_.job(*job).shares.empty()) continue;
      const NodeShare present = LargestOf(view_.job(*job).shares);
      if (present.cores >= request.resources->cores_per_node.max &&
          present.gpus >= request.gpus_per_node.max)
        continue;
      const double cost = ResizeLedger::CostOf(*job, view_);
      if (!room.MayWiden(*job, cost) || withheld_.Overlaps(NodeSet(view_.job(*job).nodes)))
        continue;
      const NodeShare widest = view_.WidestShare(*job);
      const double gain = std::log(
          std::max(1.0 * widest.cores / present.cores, (widest.gpus + 1.0) / (present.gpus + 1.0)));
      if (!ledger_.PaysOrCallWhenItDoes(*job, gain, cost, view_)) continue;
      view_.Reshare(*job, widest.cores, widest.gpus);
      ledger_.NoteDecision(*job, view_);
    }
  }

  // Lets jobs shrink for one to which their nodes are worth clearly more. It gets them in the pass
  // after they have come free.
  void EvenOut() {
    std::vector<JobIndex> donors = PossibleDonors();
    // Without this, jobs could trade the same nodes for ever at one instant.
    std::erase_if(donors, [this](JobIndex job) { return ledger_.HasJustResized(job, view_); });
    if (donors.empty()) return;
    auto bids = BidsOf(ledger_.ResizableJobs(view_));
    for (int tries = view_.is_mixed() ? kMostTries : 1; tries > 0 && !bids.empty(); --tries) {
      const Bid bid = bids.top();
      const JobIndex job = bid.job;
      bids.pop();
      std::erase_if(donors, [&](JobIndex donor) {
        const std::optional<SizeLadder::Step> step = ledger_.LadderOf(donor).Down(SizeOf(donor));
        return !step || NodeCollection::kClearlyMore * step->worth_per_node >= bid.worth_per_node;
      });
      if (donors.empty()) return;
      const SizeLadder& ladder = ledger_.LadderOf(job);
      NodeCollection collection(job, donors, ledger_, view_);
      const uint32_t without =
          std::max(SizeOf(job), ladder.FastestUpTo(SizeOf(job) + collection.open()));
      const uint32_t size = collection.ReachWhatIsWorthIt(ladder, SizeOf(job));
      const double gain = ladder.Gain(without, size) - collection.Loss();
      const double cost = RequestOf(job).resize_seconds + collection.Cost();
      if (size > without && ledger_.PaysOrCallWhenItDoes(job, gain, cost, view_)) {
        donations_ = collection.Donations();
        return;
      }
    }
  }

  const StepReply& reply_;
  ResizeLedger& ledger_;
  ClusterView& view_;
  std::vector<Donation> donations_;
  NodeSet withheld_;
};

class MalleableEasy final : public Policy {
 public:
  MalleableEasy(Dealing dealing, Parameters& parameters)
      : ledger_(dealing, parameters.Number("payback", 0, 1e6).value_or(2)) {}

 private:
  bool regrows_jobs() const override { return true; }

  void Prepare(const SimulationInfo& /*info*/, Subscriptions& subscriptions) override {
    subscriptions.resizes = true;
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    ledger_.BeginPass(reply, view);
    MalleablePass(reply, ledger_, view).Run();
    ledger_.EndPass(view);
  }

  ResizeLedger ledger_;
};

}  // namespace

std::unique_ptr<Policy> MakeMalleableEasy(Parameters& parameters) {
  return std::make_unique<MalleableEasy>(Dealing::kEvenly, parameters);
}

std::unique_ptr<Policy> MakeMalleableSpeedup(Parameters& parameters) {
  return std::make_unique<MalleableEasy>(Dealing::kBySpeedup, parameters);
}

}  // namespace batchloop
