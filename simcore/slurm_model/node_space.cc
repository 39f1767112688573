#include "simcore/slurm_model/node_space.h"

#include <algorithm>
#include <cmath>

namespace batchloop::slurm_model {

NodeSpace::NodeSpace(const PassRules& rules, double now, const NodeBits& nodes) : rules_(rules) {
  slots_.push_back({Rounded(now), Rounded(now + rules.window), nodes});
}

double NodeSpace::Rounded(double time) const {
  return std::floor(time / rules_.resolution) * rules_.resolution;
}

size_t NodeSpace::FirstAfter(double time) const {
  return std::ranges::upper_bound(slots_, time, {}, &Slot::end) - slots_.begin();
}

void NodeSpace::Narrow(double start, double end, NodeBits& nodes) const {
  for (size_t index = FirstAfter(start); index < slots_.size() && slots_[index].begin <= end;
       ++index)
    nodes.Keep(slots_[index].open);
}

double NodeSpace::NarrowAndLookAhead(double start, double end, NodeBits& nodes) const {
  const NodeBits all = nodes;
  for (size_t index = FirstAfter(start); index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    const bool is_past_end = slot.begin > end;
    const NodeBits through = nodes.Intersection(slot.open);
    if (!is_past_end) nodes = through;
    if (index + 1 < slots_.size() && !through.ContainsCommon(all, slots_[index + 1].open)) {
      Narrow(slot.end, end, nodes);
      return slot.end;
    }
    if (is_past_end) break;
  }
  return kNever;
}

bool NodeSpace::AreOpen(double start, double end, const NodeBits& nodes) const {
  const double last = Rounded(end);
  for (size_t index = FirstAfter(Rounded(start));
       index < slots_.size() && slots_[index].begin < last; ++index) {
    if (!slots_[index].open.Contains(nodes)) return false;
  }
  return true;
}

size_t NodeSpace::SplitAt(double time) {
  const size_t index = FirstAfter(time);
  if (index == slots_.size() || slots_[index].begin >= time) return index;
  Slot later = slots_[index];
  slots_[index].end = later.begin = time;
  slots_.insert(slots_.begin() + static_cast<ptrdiff_t>(index) + 1, std::move(later));
  ++slots_made_;
  return index + 1;
}

void NodeSpace::Promise(double start, double end, const NodeBits& nodes) {
  const size_t first = SplitAt(Rounded(start));
  const size_t last = SplitAt(std::max(Rounded(end), Rounded(start) + rules_.resolution));
  for (size_t index = first; index < last; ++index) slots_[index].open.Remove(nodes);
  for (const size_t index : {last, first}) {
    if (index == 0 || index >= slots_.size() || slots_[index - 1].open != slots_[index].open)
      continue;
    slots_[index - 1].end = slots_[index].end;
    slots_.erase(slots_.begin() + static_cast<ptrdiff_t>(index));
  }
}

}  // namespace batchloop::slurm_model
