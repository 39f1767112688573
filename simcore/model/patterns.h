#pragma once

#include <cstdint>
#include <string_view>

#include "simcore/model/ids.h"

namespace batchloop {

// How an amount is spread over ranks.
enum class Spread : uint8_t { kUniform, kAllRanks, kRootOnly, kEvenRanks, kOddRanks, kVector };

// Who sends to whom.
enum class TrafficPattern : uint8_t {
  kAllToAll,
  kGather,
  kScatter,
  kMasterWorker,
  kRing,
  kRingClockwise,
  kRingCounterClockwise,
  kMatrix,
};

inline constexpr std::string_view kTrafficPatternNames[] = {"all_to_all",
                                                            "gather",
                                                            "scatter",
                                                            "master_worker",
                                                            "ring",
                                                            "ring_clockwise",
                                                            "ring_counter_clockwise",
                                                            "matrix"};

// The attribute by which a job tells a scheduler its pattern, or its matrix as a list of numbers.
inline constexpr const char* kTrafficAttribute = "traffic";

// The part of `total` that falls to `rank`. Not for kVector.
double ShareOf(Spread spread, double total, Rank rank, uint32_t ranks);

// Every pattern but kMatrix is a sum of these five. Each is the bytes for one ordered pair.
struct PairBytes {
  double to_every_other = 0;
  double to_root = 0;
  double from_root = 0;
  double to_next = 0;
  double to_previous = 0;

  double SentBy(Rank rank, uint32_t ranks) const;
  double ReceivedBy(Rank rank, uint32_t ranks) const;
  double Between(Rank from, Rank to, uint32_t ranks) const;
};

// At most one of the five applies to any pair of ranks.
PairBytes PairBytesOf(TrafficPattern pattern, double total, uint32_t ranks);

// Whether rank 0 sends or receives other amounts than the rest.
bool SinglesOutRoot(TrafficPattern pattern);

// Whether the pattern is defined among several GPUs of one node.
bool SplitsOverGpus(TrafficPattern pattern);

struct GpuTraffic {
  double between_nodes = 0;
  double busiest_gpu_pair = 0;  // in one node, both ways together
};

GpuTraffic SplitGpuTraffic(TrafficPattern pattern, double total, uint32_t nodes,
                           uint32_t gpus_per_node);

}  // namespace batchloop
