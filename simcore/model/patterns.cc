#include "simcore/model/patterns.h"

namespace batchloop {

double ShareOf(Spread spread, double total, Rank rank, uint32_t ranks) {
  const bool odd = Raw(rank) % 2 == 1;
  const uint32_t odd_ranks = ranks / 2;
  switch (spread) {
    case Spread::kUniform:
      return total;
    case Spread::kAllRanks:
      return total / ranks;
    case Spread::kRootOnly:
      return rank == Rank{0} ? total : 0;
    case Spread::kEvenRanks:
      return odd ? 0 : total / (ranks - odd_ranks);
    case Spread::kOddRanks:
      return odd ? total / odd_ranks : 0;
    case Spread::kVector:
      break;
  }
  return 0;
}

double PairBytes::SentBy(Rank rank, uint32_t ranks) const {
  const double others = ranks - 1;
  return to_every_other * others + to_next + to_previous +
         (rank == Rank{0} ? from_root * others : to_root);
}

double PairBytes::ReceivedBy(Rank rank, uint32_t ranks) const {
  const double others = ranks - 1;
  return to_every_other * others + to_next + to_previous +
         (rank == Rank{0} ? to_root * others : from_root);
}

double PairBytes::Between(Rank from, Rank to, uint32_t ranks) const {
  if (from == to) return 0;
  double bytes = to_every_other;
  if (to == Rank{0}) bytes += to_root;
  if (from == Rank{0}) bytes += from_root;
  if (Raw(to) == (Raw(from) + 1) % ranks) bytes += to_next;
  if (Raw(from) == (Raw(to) + 1) % ranks) bytes += to_previous;
  return bytes;
}

PairBytes PairBytesOf(TrafficPattern pattern, double total, uint32_t ranks) {
  if (ranks < 2) return {};
  const double n = ranks;
  switch (pattern) {
    case TrafficPattern::kAllToAll:
      return {.to_every_other = total / (n * (n - 1))};
    case TrafficPattern::kGather:
      return {.to_root = total / n};
    case TrafficPattern::kScatter:
      return {.from_root = total / n};
    case TrafficPattern::kMasterWorker:
      return {.to_root = total / (2 * (n - 1)), .from_root = total / (2 * (n - 1))};
    case TrafficPattern::kRing:
      // Of two ranks, each is both neighbours of the other.
      if (ranks == 2) return {.to_next = total / n};
      return {.to_next = total / (2 * n), .to_previous = total / (2 * n)};
    case TrafficPattern::kRingClockwise:
      return {.to_next = total / n};
    case TrafficPattern::kRingCounterClockwise:
      return {.to_previous = total / n};
    case TrafficPattern::kMatrix:
      break;
  }
  return {};
}

bool SinglesOutRoot(TrafficPattern pattern) {
  return pattern == TrafficPattern::kGather || pattern == TrafficPattern::kScatter ||
         pattern == TrafficPattern::kMasterWorker;
}

bool SplitsOverGpus(TrafficPattern pattern) {
  return !SinglesOutRoot(pattern) && pattern != TrafficPattern::kMatrix;
}

GpuTraffic SplitGpuTraffic(TrafficPattern pattern, double total, uint32_t nodes,
                           uint32_t gpus_per_node) {
  if (gpus_per_node == 1) return {.between_nodes = total};
  const double g = gpus_per_node;
  const double all = g * nodes;
  double kept = nodes == 1 ? total : total * (g - 1) / all;
  double sent = nodes == 1 ? 0 : total / g;
  if (pattern == TrafficPattern::kAllToAll) {
    kept = total * (g - 1) / ((all - 1) * nodes);
    sent = total * (all - g) / (all - 1);
  }
  const PairBytes inside = PairBytesOf(pattern, kept, gpus_per_node);
  return {.between_nodes = sent,
          .busiest_gpu_pair = inside.Between(Rank{0}, Rank{1}, gpus_per_node) +
                              inside.Between(Rank{1}, Rank{0}, gpus_per_node)};
}

}  // namespace batchloop
