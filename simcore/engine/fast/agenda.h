#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "simcore/model/ids.h"

namespace batchloop {

// When each slot is due. It is a heap that knows where each slot stands: a change of rates moves
// many times a little, which a tree would have to take out and put in again.
class Agenda {
 public:
  struct Entry {
    double due = kNever;
    uint32_t slot = 0;

    bool operator<(const Entry& other) const {
      return due != other.due ? due < other.due : slot < other.slot;
    }
  };

  // kNever takes the slot off.
  void Set(uint32_t slot, double due);

  // Due at kNever if there is none.
  Entry First() const { return heap_.empty() ? Entry{} : heap_.front(); }
  // In order.
  std::vector<Entry> DueBy(double time) const;

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  void Place(Entry entry, size_t at);

  std::vector<Entry> heap_;
  std::vector<uint32_t> places_;  // by slot
};

}  // namespace batchloop
