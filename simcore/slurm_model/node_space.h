#pragma once

#include <vector>

#include "simcore/slurm_model/node_bits.h"
#include "simcore/slurm_model/rules.h"

namespace batchloop::slurm_model {

// The plan of a backfill pass: for each stretch of the window, the nodes that are promised to no
// waiting job. A promise takes whole nodes, however little of them the job needs.
class NodeSpace {
 public:
  NodeSpace(const PassRules& rules, double now, const NodeBits& nodes);

  double end() const { return slots_.back().end; }
  bool is_full() const { return static_cast<double>(slots_made_) >= rules_.slots; }

  // Keeps those of `nodes` that are open from `start` to `end`.
  void Narrow(double start, double end, NodeBits& nodes) const;
  // The same, and it returns the next time worth a try, or kNever. As in Slurm, that is when one of
  // the nodes comes free, and it looks no further than one stretch past `end`.
  double NarrowAndLookAhead(double start, double end, NodeBits& nodes) const;

  // These two round the times down to bf_resolution.
  bool AreOpen(double start, double end, const NodeBits& nodes) const;
  void Promise(double start, double end, const NodeBits& nodes);

 private:
  struct Slot {
    double begin = 0;
    double end = 0;
    NodeBits open;
  };

  double Rounded(double time) const;
  size_t FirstAfter(double time) const;
  // Returns the index of the first slot from `time` on.
  size_t SplitAt(double time);

  const PassRules& rules_;
  std::vector<Slot> slots_;
  size_t slots_made_ = 1;
};

}  // namespace batchloop::slurm_model
