#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "simcore/machine/machine.h"
#include "simcore/model/job.h"
#include "simcore/model/options.h"

namespace batchloop {

// Finds room for the jobs that are running when a run begins. It never over-commits a node. The
// jobs must have been fitted to the machine, and get their nodes and shares in `earlier_start`.
class EarlierStarts {
 public:
  // `machine` must outlive it.
  EarlierStarts(const Machine& machine, Allocate allocate);

  enum class Fit : uint8_t { kNone, kAsAsked, kWithLess };

  // `cpus` has a number for each of the `hosts`, or is empty. Since the job does run there, it
  // loses what it asks for and they lack, such as a feature.
  Fit PutOn(const NodeList& hosts, std::span<const uint32_t> cpus, Job& job);
  // On the lowest nodes that suit it and are not `closed`.
  bool PutAnywhere(const NodeSet& closed, Job& job);

 private:
  bool TryOn(const NodeList& hosts, std::span<const uint32_t> cpus, Job& job);
  bool TakeCoresOf(const NodeList& hosts, std::span<const uint32_t> cpus, Job& job);
  bool TakeSharesOf(const NodeList& nodes, std::span<const uint32_t> cpus, Job& job);
  void Take(NodeList nodes, NodeShares shares, Job& job);

  const Machine& machine_;
  Allocate allocate_;
  NodeSet all_;
  NodeSet idle_;
  std::vector<NodeShare> room_;  // by node, where shares are allocated
};

}  // namespace batchloop
