#include <algorithm>

#include "simcore/slurm_model/passes.h"

namespace batchloop::slurm_model {

namespace {

class Resizer {
 public:
  explicit Resizer(Controller& controller)
      : controller_(controller), view_(controller.view()), layout_(controller.site().layout) {}

  // Null unless the job is still stopped, and has the nodes that it was last promised.
  Job* StoppedOrNull(JobIndex index) {
    return view_.job(index).request && view_.IsStillStopped(index) && view_.CanResize(index)
               ? controller_.FindOrNull(index)
               : nullptr;
  }

  void AtPoint(Job& job) {
    const Queue::Entry* first = FirstWaitingFor(job.chosen->demand->nodes);
    if (first == nullptr || !ShrinkFor(*first, job))
      Grow(job, job.chosen->demand->max_nodes, false);
  }

  void Answer(Job& job, uint32_t size) {
    if (size < job.seats.size())
      controller_.Resize(job, view_.job(job.index).nodes.Prefix(size), true);
    if (size > job.seats.size()) Grow(job, size, true);
  }

 private:
  bool WaitsForNodes(const Queue::Entry& entry) {
    return entry.job != nullptr && !controller_.IsHeldBack(*entry.job) &&
           controller_.IsWithinLimits(*entry.choice, entry.choice->demand->least_amounts);
  }

  const Queue::Entry* FirstWaitingFor(const NodeBits& nodes) {
    for (const Queue::Entry& entry : controller_.queue().entries()) {
      if (WaitsForNodes(entry) && entry.choice->demand->nodes.Overlaps(nodes)) return &entry;
    }
    return nullptr;
  }

  NodeBits OpenTo(const Job& job, const Choice& choice) {
    NodeBits nodes = choice.demand->nodes.Intersection(controller_.nodes_in_service());
    controller_.KeepUnreserved(job, choice, controller_.now(), nodes);
    controller_.occupancy().KeepOpenToUser(job, choice, nodes);
    return nodes;
  }

  // If the malleable jobs together can make room for the waiting one, this one gives up as many of
  // its last nodes as are still needed, or all that it can. The others follow at their own points.
  bool ShrinkFor(const Queue::Entry& waiting, Job& job) {
    const Demand& demand = *waiting.choice->demand;
    const NodeBits open = OpenTo(*waiting.job, *waiting.choice);
    absl::flat_hash_map<uint32_t, Room> freed;
    const auto fits = [&] {
      Offers offers;
      open.ForEach([&](uint32_t node) {
        Room room = controller_.occupancy().free(node);
        if (const auto more = freed.find(node); more != freed.end()) room += more->second;
        if (const int64_t cores = demand.OfferOf(layout_.nodes[node], room); cores > 0)
          offers.push_back({node, cores});
      });
      return controller_.selector().AreEnough(demand, offers);
    };
    if (fits()) return false;
    const auto release = [&freed](const Seat& seat) { freed[seat.node] += seat.held; };
    const auto spare = [](const Job& its) {
      return std::span(its.seats).subspan(
          std::min<size_t>(its.seats.size(), its.request->nodes.min));
    };
    if (spare(job).empty()) return false;
    for (const JobIndex other : controller_.malleable_jobs())
      std::ranges::for_each(spare(*controller_.FindOrNull(other)), release);
    if (!fits()) return false;
    freed.clear();
    size_t size = job.seats.size();
    for (size_t kept = size; kept > job.request->nodes.min && !fits();) {
      release(job.seats[--kept]);
      if (open.Has(job.seats[kept].node)) size = kept;
    }
    if (size == job.seats.size()) return false;
    controller_.Resize(job, view_.job(job.index).nodes.Prefix(size), false);
    return true;
  }

  // A request is granted in full or not at all.
  void Grow(Job& job, uint32_t size, bool answers) {
    if (size <= job.seats.size()) return;
    const Choice& choice = *job.chosen;
    const Demand& demand = *choice.demand;
    NodeBits open = OpenTo(job, choice);
    for (const Seat& seat : job.seats) open.Set(seat.node, false);
    for (const Demand* wanted : controller_.queue().demands()) open.Remove(wanted->nodes);
    open.Keep(layout_.BitsOf(view_.OpenTo(job.index)));
    Offers offers = controller_.occupancy().OffersNow(demand, open);
    // It stays below the switches that it is under.
    std::erase_if(offers, [&](const Offer& offer) {
      return !layout_.switches.empty() &&
             !layout_.Distance(layout_.nodes[offer.node].leaf,
                               layout_.nodes[job.seats.front().node].leaf);
    });
    std::ranges::stable_sort(
        offers, {}, [this](const Offer& offer) { return layout_.nodes[offer.node].weight; });
    offers.resize(std::min<size_t>(offers.size(), size - job.seats.size()));
    for (Offer& offer : offers) offer.cores = demand.least_cores;
    while (!offers.empty() && !controller_.MayAlsoHold(job, controller_.SeatsOf(demand, offers)))
      offers.pop_back();
    if (offers.empty() || (answers && job.seats.size() + offers.size() < size)) return;
    NodeList ids = view_.job(job.index).nodes;
    for (const Offer& offer : offers)
      ids.Append({layout_.nodes[offer.node].id, layout_.nodes[offer.node].id + 1});
    controller_.Resize(job, std::move(ids), answers);
  }

  Controller& controller_;
  ClusterView& view_;
  const Layout& layout_;
};

}  // namespace

void ResizeStoppedJobs(Controller& controller, const StepReply& reply) {
  Resizer resizer(controller);
  for (const Event& event : reply.events) {
    if (const auto* point = std::get_if<SchedulingPoint>(&event.what)) {
      if (Job* job = resizer.StoppedOrNull(point->job)) resizer.AtPoint(*job);
    } else if (const auto* request = std::get_if<ResizeRequested>(&event.what)) {
      if (Job* job = resizer.StoppedOrNull(request->job)) resizer.Answer(*job, request->num_nodes);
    }
  }
}

}  // namespace batchloop::slurm_model
