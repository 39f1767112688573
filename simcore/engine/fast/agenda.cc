#include "simcore/engine/fast/agenda.h"

#include <algorithm>
#include <utility>

namespace batchloop {

void Agenda::Set(uint32_t slot, double due) {
  if (places_.size() <= slot) places_.resize(slot + 1, kAbsent);
  if (due != kNever) {
    if (places_[slot] == kAbsent) {
      places_[slot] = heap_.size();
      heap_.emplace_back();
    }
    return Place({due, slot}, places_[slot]);
  }
  const uint32_t gap = std::exchange(places_[slot], kAbsent);
  if (gap == kAbsent) return;
  const Entry last = heap_.back();
  heap_.pop_back();
  if (gap < heap_.size()) Place(last, gap);
}

// Moves the gap at `at` to where the entry belongs.
void Agenda::Place(Entry entry, size_t at) {
  const auto fill_from = [&](size_t other) {
    heap_[at] = heap_[other];
    places_[heap_[at].slot] = at;
    at = other;
  };
  while (at > 0 && entry < heap_[(at - 1) / 2]) fill_from((at - 1) / 2);
  for (size_t child = 2 * at + 1; child < heap_.size(); child = 2 * at + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1] < heap_[child]) ++child;
    if (!(heap_[child] < entry)) break;
    fill_from(child);
  }
  heap_[at] = entry;
  places_[entry.slot] = at;
}

std::vector<Agenda::Entry> Agenda::DueBy(double time) const {
  std::vector<Entry> due;
  for (std::vector<size_t> open = {0}; !open.empty();) {
    const size_t at = open.back();
    open.pop_back();
    if (at >= heap_.size() || heap_[at].due > time) continue;
    due.push_back(heap_[at]);
    open.insert(open.end(), {2 * at + 1, 2 * at + 2});
  }
  std::sort(due.begin(), due.end());
  return due;
}

}  // namespace batchloop
