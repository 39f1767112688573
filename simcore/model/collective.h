#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace batchloop {

enum class Operation : uint8_t {
  kBarrier,
  kBroadcast,
  kReduce,
  kAllreduce,
  kAllgather,
  kReduceScatter,
  kAllToAll
};
inline constexpr std::string_view kOperationNames[] = {
    "barrier", "broadcast", "reduce", "allreduce", "allgather", "reduce_scatter", "all_to_all"};

enum class Algorithm : uint8_t {
  kAuto,
  kBinomial,
  kRecursiveDoubling,
  kRabenseifner,
  kRing,
  kBruck,
  kPairwise,
  kOffload
};
inline constexpr std::string_view kAlgorithmNames[] = {
    "auto", "binomial", "recursive_doubling", "rabenseifner",
    "ring", "bruck",    "pairwise",           "offload"};

std::vector<Algorithm> AlgorithmsFor(Operation operation);

// The ranks from `from` on send to as many from `to` on, one to each.
struct Messages {
  uint32_t from = 0;
  uint32_t to = 0;
  uint32_t count = 0;
  double bytes = 0;  // of each
};

// A rank sends at most one message in it, and receives at most one.
struct Round {
  std::vector<Messages> messages;
  bool two_way = false;  // a rank that sends also receives, and as much
  double repeats = 1;
};

// Each rank sends to the one `distance` further on, around a ring.
Round ShiftRound(uint32_t ranks, uint32_t distance, double bytes, double repeats = 1);

// One operation among two or more ranks, with rank 0 as its root.
struct Collective {
  Operation operation = Operation::kBarrier;
  Algorithm algorithm = Algorithm::kAuto;  // kOffload falls back to it
  uint32_t ranks = 0;
  double bytes = 0;  // that each rank puts in
};

// The rounds of the host algorithm. Those of `pairwise` all differ, so past `max_shifts` each one
// that is visited stands for its neighbours.
void ForEachRound(const Collective& collective, uint32_t max_shifts,
                  absl::FunctionRef<void(Round)> visit);

}  // namespace batchloop
