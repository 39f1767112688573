#include "simcore/scheduling/deferral.h"

#include <algorithm>
#include <cmath>

#include "simcore/base/limits.h"
#include "simcore/model/instants.h"

namespace batchloop {

Deferral::Deferral(const GridOptions& options, const SimulationInfo& info, const JobWatts& watts)
    : options_(options),
      num_jobs_(info.num_jobs),
      watts_at_rest_(watts.at_rest()),
      watts_per_node_(watts.mean_per_node()),
      slots_(options.SignalOf(info.grid), options.defer_seconds) {}

void Deferral::NoteEnds(const StepReply& reply, const ClusterView& view) {
  for (const Event& event : reply.events) {
    const auto* ended = std::get_if<JobEnded>(&event.what);
    const auto entry = ended != nullptr ? entries_.find(ended->job) : entries_.end();
    if (entry == entries_.end()) continue;
    const ClusterView::Job& job = view.job(entry->first);
    if (!job.nodes.empty()) {
      guess_.Learn(*job.request, job.seconds,
                   job.seconds_run + SecondsBetween(job.started_at, event.time));
    }
    releases_.erase({entry->second.release, entry->first});
    entries_.erase(entry);
  }
}

void Deferral::Update(const StepReply& reply, ClusterView& view) {
  while (!releases_.empty() && !ComesBefore(view.now(), releases_.begin()->first)) {
    has_deferred_any_ = true;
    Release(releases_.begin()->second, view);
  }
  bool has_news = false;
  for (const Event& event : reply.events) {
    const auto* submitted = std::get_if<JobSubmitted>(&event.what);
    if (submitted == nullptr) continue;
    has_news = true;
    if (slots_.AdvanceTo(view.now(), options_.SignalOf(view.grid()))) DropForecasts();
    const JobIndex job = submitted->job;
    if (!view.job(job).request) continue;
    const Entry entry = EntryOf(job, view);
    view.queue().Contains(job) ? Place(job, entry, kNever, view) : void(entries_[job] = entry);
  }
  if (has_news && view.jobs_submitted() >= num_jobs_) KeepRunFromGrowingAtALoss(view);
  if (!releases_.empty()) view.CallBy(releases_.begin()->first, asked_);
}

Deferral::Entry Deferral::EntryOf(JobIndex index, const ClusterView& view) {
  const ClusterView::Job& job = view.job(index);
  double part = 1;
  if (view.is_mixed() && !job.demand->claim.whole && !job.demand->nodes.empty()) {
    const NodeShare& share = job.demand->claim.share;
    const NodeShare& all = view.rooms().capacity(job.demand->nodes.ranges().front().begin);
    part = std::max({1.0 * share.cores / all.cores, share.gpus / std::max(1.0, 1.0 * all.gpus),
                     static_cast<double>(share.memory) / static_cast<double>(all.memory)});
  }
  return {PoolOf(index, view), part * job.request->nodes.min,
          std::max(1.0, guess_.Of(*job.request, job.seconds))};
}

uint32_t Deferral::PoolOf(JobIndex job, const ClusterView& view) {
  const JobDemand* demand = view.job(job).demand;
  const auto [known, is_new] =
      pool_of_family_.try_emplace(demand != nullptr ? demand->family : UINT32_MAX, 0);
  if (!is_new) return known->second;
  const NodeSet& nodes = demand != nullptr ? demand->nodes : view.NodesWith(0);
  known->second = std::ranges::find(pools_, nodes, &Pool::nodes) - pools_.begin();
  if (known->second < pools_.size()) return known->second;
  const auto part = [](const NodeSet& of, const NodeSet& in) {
    return of.Intersection(in).size() / std::max(1.0, 1.0 * of.size());
  };
  Pool added{nodes};
  for (Pool& pool : pools_) {
    pool.part_of.push_back(part(nodes, pool.nodes));
    added.part_of.push_back(part(pool.nodes, nodes));
  }
  added.part_of.push_back(1);
  pools_.push_back(std::move(added));
  return known->second;
}

void Deferral::DropForecasts() {
  for (Pool& pool : pools_) pool.forecast.reset();
}

LoadForecast::Nodes Deferral::CapacityOf(const NodeSet& nodes, const ClusterView& view) const {
  LoadForecast::Nodes capacity;
  capacity.fill(nodes.Without(view.out_of_service()).size());
  if (!view.is_capped() || watts_per_node_ == 0) return capacity;
  for (int slot = 0; slot < LoadForecast::kSlots; ++slot) {
    capacity[slot] = std::min(capacity[slot],
                              view.cap().plan.RoomAloneAt(slots_.StartOf(slot)) / watts_per_node_);
  }
  return capacity;
}

// A job that has outlasted the guess is given as long again, up to its planned end.
double Deferral::ExpectedEnd(JobIndex index, const Entry& entry, const ClusterView& view) const {
  const ClusterView::Job& job = view.job(index);
  const double now = view.now();
  if (job.nodes.empty()) return now + entry.seconds;
  const double guessed = job.started_at + entry.seconds - job.seconds_run;
  if (ComesBefore(now, guessed)) return guessed;
  const double again = now + (now - job.started_at);
  return ComesBefore(now, job.limit) ? std::min(job.limit, again) : again;
}

const LoadForecast& Deferral::ForecastOf(uint32_t index, const ClusterView& view) {
  Pool& pool = pools_[index];
  if (pool.forecast) return *pool.forecast;
  LoadForecast& forecast = pool.forecast.emplace(slots_, CapacityOf(pool.nodes, view));
  for (const Outage& window : view.maintenance()) {
    forecast.Take(window.nodes.Intersection(pool.nodes).Without(view.out_of_service()).size(),
                  window.start, window.end);
  }
  for (const auto& [job, entry] : entries_) {
    const double nodes = entry.nodes * pool.part_of[entry.pool];
    if (nodes == 0) continue;
    if (entry.release != kNever) {
      forecast.Book(nodes, entry.release, entry.release + entry.seconds);
    } else if (!view.job(job).nodes.empty()) {
      forecast.Take(nodes, -kNever, ExpectedEnd(job, entry, view));
    } else if (view.queue().Contains(job) || view.suspended().contains(job)) {
      forecast.Queue(nodes * entry.seconds);
    }
  }
  return forecast;
}

int Deferral::LastSlotFor(JobIndex job, const Entry& entry, double latest_end,
                          const ClusterView& view) const {
  const JobRequest& request = *view.job(job).request;
  // A job inherits the delay of those that it depends on, and its own would add to that.
  if (!request.dependencies.empty()) return 0;
  for (const ReservationBook::Entry& reserved : view.reservations().entries()) {
    if (reserved.reservation.IsOwnedBy(request)) return 0;
  }
  const double latest = std::min(
      {request.submit_time + options_.defer_seconds, latest_end - entry.seconds, limits::kSeconds});
  if (!slots_.Reaches(latest + entry.seconds)) return 0;
  // Short jobs that share a slot may have to take turns in it.
  const double place = slots_.PlaceOf(latest) - (entry.seconds < slots_.width() ? 1 : 0);
  return static_cast<int>(std::clamp<double>(place, 0, LoadForecast::kSlots - 1));
}

int Deferral::BestSlot(const Entry& entry, int first, int last, const LoadForecast::Openings* open,
                       double now) const {
  if (last <= first) return first;
  const auto cost_in = [&](int slot) {
    const double start = slot > 0 ? slots_.StartOf(slot) : now;
    return slots_.Integral(start, start + entry.seconds);
  };
  const double first_cost = cost_in(first);
  // Of starts that differ only by rounding, the earliest wins.
  const double noise = 1e-6 * std::abs(first_cost);
  double to_beat = first_cost - std::max(noise, options_.least_saving * std::abs(first_cost));
  int best = first;
  for (int slot = first + 1; slot <= last; ++slot) {
    if (open != nullptr && !(*open)[slot]) continue;
    if (const double cost = cost_in(slot); cost < to_beat) {
      best = slot;
      to_beat = cost - std::max(noise, 1e-6 * std::abs(cost));
    }
  }
  return best;
}

void Deferral::Place(JobIndex job, Entry entry, double latest_end, ClusterView& view) {
  const double now = view.now();
  const int last = LastSlotFor(job, entry, latest_end, view);
  const auto first_of = [](const LoadForecast::Openings& open) {
    return static_cast<int>(std::ranges::find(open, true) - open.begin());
  };
  int slot = 0;
  bool starts_now = false;
  if (!releases_.empty() || BestSlot(entry, 0, last, nullptr, now) > 0) {
    const LoadForecast& forecast = ForecastOf(entry.pool, view);
    const LoadForecast::Openings open = forecast.OpeningsFor(entry.nodes, entry.seconds, now, true);
    const int first = first_of(open);
    const bool meets_deferred =
        first > 0 && first > first_of(forecast.OpeningsFor(entry.nodes, entry.seconds, now, false));
    if (first <= last) {
      slot = BestSlot(entry, first, last, &open, now);
      // In the queue it would start as soon as it can, on nodes that deferred jobs count on.
      if (slot == first && !meets_deferred) slot = 0;
    } else if (meets_deferred) {
      // The machine is too full to keep them all waiting. The earlier jobs go first.
      ReleaseAllIn(entry.pool, view);
    }
    starts_now = first == 0;
  }
  if (slot > 0) {
    entry.release = slots_.StartOf(slot);
    releases_.emplace(entry.release, job);
    view.Dequeue(job);
  }
  entries_[job] = entry;
  for (Pool& pool : pools_) {
    const double nodes = entry.nodes * pool.part_of[entry.pool];
    if (!pool.forecast || nodes == 0) continue;
    if (slot > 0) {
      pool.forecast->Book(nodes, entry.release, entry.release + entry.seconds);
    } else if (starts_now) {
      pool.forecast->Take(nodes, now, now + entry.seconds);
    } else {
      pool.forecast->Queue(nodes * entry.seconds);
    }
  }
}

void Deferral::Release(JobIndex job, ClusterView& view) {
  releases_.erase({std::exchange(entries_.at(job).release, kNever), job});
  view.Enqueue(job);
  view.RejectIfHopeless(job);
}

void Deferral::ReleaseAllIn(uint32_t pool, ClusterView& view) {
  std::vector<JobIndex> jobs;
  for (const auto& [time, job] : releases_) {
    if (pools_[pool].part_of[entries_.at(job).pool] > 0) jobs.push_back(job);
  }
  for (const JobIndex job : jobs) Release(job, view);
  has_deferred_any_ |= !jobs.empty();
  DropForecasts();
}

// A run's energy counts up to its last end. Once no more jobs are to come, those that are deferred
// past the end of the others must together save more than the idle machine draws meanwhile.
void Deferral::KeepRunFromGrowingAtALoss(ClusterView& view) {
  if (releases_.empty() || watts_at_rest_ == 0) return;
  const double now = view.now();
  double plain_end = now;
  double node_seconds = 0;
  for (const auto& [job, entry] : entries_) {
    const double end = ExpectedEnd(job, entry, view);
    plain_end = std::max(plain_end, end);
    node_seconds += entry.nodes * (end - now);
  }
  plain_end = std::max(plain_end, now + node_seconds / view.NodesWith(0).size());

  const TimeSeries& signal = options_.SignalOf(view.grid());
  std::vector<JobIndex> late;
  double last_end = plain_end;
  double saved = 0;
  for (const auto& [release, job] : releases_) {
    const Entry& entry = entries_.at(job);
    if (!ComesBefore(plain_end, release + entry.seconds)) continue;
    late.push_back(job);
    last_end = std::max(last_end, release + entry.seconds);
    saved += watts_per_node_ * entry.nodes *
             (signal.Integral(now, now + entry.seconds) -
              signal.Integral(release, release + entry.seconds));
  }
  if (late.empty() || saved > watts_at_rest_ * signal.Integral(plain_end, last_end)) return;

  has_spared_idle_power_ = true;
  std::ranges::sort(late);
  std::vector<Entry> withdrawn;
  for (const JobIndex job : late) {
    Release(job, view);
    withdrawn.push_back(entries_.extract(job).mapped());
  }
  DropForecasts();
  for (size_t i = 0; i < late.size(); ++i) {
    if (view.queue().Contains(late[i])) Place(late[i], withdrawn[i], plain_end, view);
  }
}

std::vector<std::string> Deferral::Warnings() const {
  if (has_deferred_any_ || !releases_.empty() || pools_.empty()) return {};
  return {has_spared_idle_power_
              ? "defer: no job was deferred, since the idle machine would have drawn more until "
                "the run's later end than the jobs would have saved"
              : "defer: no job was deferred, since none had a start within the bound that had "
                "room and saved enough"};
}

}  // namespace batchloop
