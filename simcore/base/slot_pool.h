#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "simcore/base/huge_pages.h"

namespace batchloop {

// Values in numbered slots. A freed slot is used again, so memory follows the number of values that
// exist at one time. Unlike a pointer, a slot's number is still right in a copy of the pool.
template <typename Value>
class SlotPool {
 public:
  // Makes a default value and returns its slot. References to other values do not survive this.
  uint32_t Add() {
    if (free_.empty()) {
      if (slots_.size() == slots_.capacity()) Grow();
      slots_.emplace_back(std::in_place);
      return static_cast<uint32_t>(slots_.size() - 1);
    }
    const uint32_t slot = free_.back();
    free_.pop_back();
    slots_[slot].emplace();
    return slot;
  }

  void Remove(uint32_t slot) {
    slots_[slot].reset();
    free_.push_back(slot);
  }

  Value& operator[](uint32_t slot) { return slots_[slot].value(); }
  const Value& operator[](uint32_t slot) const { return slots_[slot].value(); }

  // These go in the order of the slots.
  template <typename Visitor>
  void ForEach(Visitor visit) {
    for (std::optional<Value>& slot : slots_) {
      if (slot) visit(*slot);
    }
  }
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (const std::optional<Value>& slot : slots_) {
      if (slot) visit(*slot);
    }
  }

 private:
  // Left to itself, the vector would move a large pool into small pages, which are slow to fill.
  void Grow() {
    std::vector<std::optional<Value>> larger;
    ReserveTable(larger, (2 * slots_.size()) + 1);
    larger.assign(std::make_move_iterator(slots_.begin()), std::make_move_iterator(slots_.end()));
    slots_.swap(larger);
  }

  std::vector<std::optional<Value>> slots_;
  std::vector<uint32_t> free_;
};

}  // namespace batchloop
