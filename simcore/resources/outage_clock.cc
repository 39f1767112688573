#include "simcore/resources/outage_clock.h"

#include <functional>

#include "simcore/base/random.h"

namespace batchloop {

OutageClock::OutageClock(const Scenario& scenario, const Machine& machine, uint64_t seed,
                         double origin)
    : scenario_(&scenario), machine_(&machine), seed_(seed), origin_(origin) {
  if (scenario.outages.empty() && scenario.outage_series.empty()) next_due_ = kNever;
  if (scenario.options.failures.mtbf > 0) random_ = FirstRandomFailureAfter(0);
  FindLosses();
  for (size_t index = 0; index < scenario.outage_series.size(); ++index) {
    const OutageSeries& series = scenario.outage_series[index];
    const double occurrence = std::max(0.0, series.LastBy(origin) - 1);
    next_occurrences_.emplace_back(series.StartOf(occurrence) - origin, occurrence, index);
  }
  std::make_heap(next_occurrences_.begin(), next_occurrences_.end(), std::greater());
  repetition_ = RepetitionOf(scenario.outages, scenario.outage_series, origin);
  repetition_.from -= origin;
}

void OutageClock::BeginOccurrences(double now) {
  auto& heap = next_occurrences_;
  while (!heap.empty() && std::get<0>(heap.front()) <= now) {
    std::pop_heap(heap.begin(), heap.end(), std::greater());
    auto& [start, occurrence, index] = heap.back();
    const OutageSeries& series = scenario_->outage_series[index];
    Outage& outage = active_.emplace_back(series.At(occurrence));
    outage.end -= origin_;
    if (outage.end > now) gone_.Add(outage.nodes.Intersection(LostBy(outage.end)));
    start = series.StartOf(++occurrence) - origin_;
    std::push_heap(heap.begin(), heap.end(), std::greater());
  }
}

// A node is lost with an outage that has no end, or with one that lasts until the node is lost.
// When one outage follows another without a gap, no event tells of the second.
void OutageClock::FindLosses() {
  const std::vector<Outage>& listed = scenario_->outages;
  for (auto outage = listed.rbegin(); outage != listed.rend(); ++outage) {
    NodeSet lost = outage->end == kNever
                       ? outage->nodes
                       : outage->nodes.Intersection(LostBy(outage->end - origin_));
    if (!lost.empty()) losses_.emplace_back(outage->start - origin_, std::move(lost));
  }
}

NodeSet OutageClock::LostBy(double time) const {
  NodeSet lost;
  for (auto loss = losses_.rbegin(); loss != losses_.rend() && loss->first <= time; ++loss)
    lost.Add(loss->second);
  return lost;
}

// A Poisson process, drawn in slots that each have a generator of their own. So the failures are
// the same whatever the scheduler does, and those of a long idle time need not be drawn.
Outage OutageClock::FirstRandomFailureAfter(double time) const {
  const FailureOptions& model = scenario_->options.failures;
  const double slot_seconds = model.mtbf / machine_->num_hosts();
  for (auto slot = static_cast<uint64_t>(time / slot_seconds);; ++slot) {
    Random random(seed_, Random::Stream::kFailures, slot);
    for (double part = 0; (part += random.Exponential(1)) < 1;) {
      const double start = (static_cast<double>(slot) + part) * slot_seconds;
      const auto host = static_cast<uint32_t>(random.Below(machine_->num_hosts()));
      const double end = start + random.Exponential(model.mttr);
      if (start > time)
        return {OutageKind::kFailure, start, std::max(end, std::nextafter(start, kNever)),
                machine_->NodesOfHosts(NodeSet(NodeRange{host, host + 1}))};
    }
  }
}

bool OutageClock::MoveTo(double now) {
  const bool fails = random_.start == now;
  if (fails) {
    active_.push_back(random_);
    repetition_.from = std::max(repetition_.from, random_.end);
    gone_.Add(random_.nodes.Intersection(LostBy(random_.end)));
  }
  if (random_.start <= now) random_ = FirstRandomFailureAfter(now);
  if (!fails && next_due_ > now) return false;

  const std::vector<Outage>& listed = scenario_->outages;
  for (; next_listed_ < listed.size() && listed[next_listed_].start - origin_ <= now;
       ++next_listed_) {
    active_.emplace_back(listed[next_listed_]).end -= origin_;
  }
  BeginOccurrences(now);
  std::erase_if(active_, [now](const Outage& outage) { return outage.end <= now; });
  next_due_ = next_listed_ < listed.size() ? listed[next_listed_].start - origin_ : kNever;
  if (!next_occurrences_.empty())
    next_due_ = std::min(next_due_, std::get<0>(next_occurrences_.front()));
  down_ = drained_ = switched_off_ = {};
  for (const Outage& outage : active_) {
    const bool shutdown = outage.kind == OutageKind::kShutdown;
    (shutdown || outage.kind == OutageKind::kDrain ? drained_ : down_).Add(outage.nodes);
    if (shutdown) switched_off_.Add(outage.nodes);
    next_due_ = std::min(next_due_, outage.end);
  }
  drained_.Remove(down_);
  switched_off_.Remove(down_);
  for (; !losses_.empty() && losses_.back().first <= now; losses_.pop_back())
    gone_.Add(losses_.back().second);
  return true;
}

}  // namespace batchloop
