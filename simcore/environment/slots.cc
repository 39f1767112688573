#include "simcore/environment/slots.h"

#include <algorithm>
#include <cmath>

#include "simcore/environment/outlook.h"

namespace batchloop {

namespace {

// From 0 to 1, which is reached at 10^7.
float Logarithmic(double amount) {
  constexpr float kPerOctave = 1 / 23.253497F;
  if (amount <= 0) return 0;
  return amount >= 1e7 ? 1 : std::log2(1 + static_cast<float>(amount)) * kPerOctave;
}

}  // namespace

bool Slots::Fill(const ClusterView& view, std::span<const SchedulingPoint> stopped) {
  slots_.clear();
  if (!options_->holds() && stopped.empty() && view.queue().Least().nodes > view.MostNodes())
    return false;
  for (const SchedulingPoint& point : stopped) {
    const ClusterView::Job& job = view.job(point.job);
    const auto held = static_cast<uint32_t>(job.nodes.size());
    const uint32_t room = held + view.RoomToGrow(point.job);
    const bool can_change = job.request->nodes.min < std::min(room, job.request->nodes.max);
    if (can_change && slots_.size() < options_->queue_slots)
      slots_.push_back({point.job, job.request->nodes.min, room, point.progress});
  }
  bool any = !slots_.empty();
  const std::vector<JobIndex> waiting = view.queue().First(options_->queue_slots - slots_.size());
  // Other members have pushed the requests out of the cache. Fetched together, they come sooner.
  for (const JobIndex job : waiting) {
    __builtin_prefetch(&view.job(job).request->submit_time);
    __builtin_prefetch(&view.job(job).request->gpus_per_node);
    __builtin_prefetch(&view.job(job).limit);
  }
  for (const JobIndex job : waiting) {
    slots_.push_back({job, view.job(job).request->nodes.min, view.FreeFor(job)});
    any |= options_->holds() || slots_.back().fits();
  }
  return any;
}

// Levels are spread evenly over the job's range. The first that does not fit gives what does.
uint32_t Slots::SizeAt(const Slot& slot, uint32_t level, const ClusterView& view) const {
  const ClusterView::Job& job = view.job(slot.job);
  const uint32_t least = slot.least;
  if (!slot.fits()) return options_->holds() ? least : 0;
  const uint32_t most = std::min(job.request->nodes.max, num_nodes_);
  const uint32_t top = options_->actions_per_slot() - 1;
  if (top == 0) return std::min(most, slot.room);
  const auto at = [&](uint64_t step) {
    return std::min<uint32_t>(slot.room, least + (step * (most - least) + top / 2) / top);
  };
  const bool is_new = at(level) != job.nodes.size() && (level == 0 || at(level) != at(level - 1));
  return is_new ? at(level) : 0;
}

Slots::Choice Slots::ChoiceOf(uint32_t action, const ClusterView& view) const {
  const uint32_t levels = options_->actions_per_slot();
  if (action / levels >= slots_.size()) return {};
  const Slot& slot = slots_[action / levels];
  return {slot.job, SizeAt(slot, action % levels, view)};
}

void Slots::WriteMask(const ClusterView& view, char* mask) const {
  // This usual case needs no look at the jobs.
  if (options_->actions_per_slot() == 1) {
    for (const Slot& slot : slots_) *mask++ = options_->holds() || slot.fits() ? 1 : 0;
    return;
  }
  for (const Slot& slot : slots_) {
    for (uint32_t level = 0; level < options_->actions_per_slot(); ++level)
      *mask++ = SizeAt(slot, level, view) > 0 ? 1 : 0;
  }
}

void Slots::WriteFeatures(const ClusterView& view, float* rows) const {
  Outlook outlook(view);
  const auto share = [nodes = static_cast<float>(num_nodes_)](uint64_t count) {
    return std::min(1.0F, static_cast<float>(count) / nodes);
  };
  const float free = share(view.FreeNodes());
  const float queued = Logarithmic(static_cast<double>(view.queue().size()));
  const auto free_resources =
      options_->shows_resources ? resources_.Free(view) : ResourceColumns::Parts{};
  for (const Slot& slot : slots_) {
    const ClusterView::Job& job = view.job(slot.job);
    const JobRequest& request = *job.request;
    const bool runs = !job.nodes.empty();
    *rows++ = 1;
    *rows++ = Logarithmic(view.now() - request.submit_time);
    *rows++ = Logarithmic(runs ? job.limit - view.now() : job.seconds);
    *rows++ = share(slot.least);
    *rows++ = slot.fits() ? 1 : 0;
    *rows++ = runs ? 0 : Logarithmic(outlook.SecondsUntilItFits(slot.job));
    *rows++ = free;
    *rows++ = queued;
    if (options_->size_levels > 0) {
      *rows++ = share(request.nodes.max);
      *rows++ = share(request.preferred_nodes);
      *rows++ = share(job.nodes.size());
      *rows++ = static_cast<float>(slot.progress);
    }
    if (!options_->shows_resources) continue;
    rows = std::ranges::copy(resources_.TakenBy(slot.job, view), rows).out;
    rows = std::ranges::copy(free_resources, rows).out;
    *rows++ = job.demand != nullptr ? share(job.demand->nodes.size()) : 1;
  }
}

}  // namespace batchloop
