#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "simcore/base/random.h"
#include "simcore/model/formula.h"

namespace batchloop {

// What sets the ranks of a job apart. docs/ranks.md gives the meaning of each part.

struct ExchangeTask {
  enum class Protocol : uint8_t { kAuto, kEager, kRendezvous };
  static constexpr double kLargestEagerBytes = 65536;

  Formula bytes{0};  // of each message
  std::vector<uint32_t> distances{1};
  uint32_t dimensions = 1;
  std::vector<uint32_t> shape;  // if empty, as even as the number of ranks allows
  bool periodic = false;
  Protocol protocol = Protocol::kAuto;
  // If true, a rank finishes the exchange at one distance before it posts the next.
  bool waits_for_each = false;
};

// The length of each of the task's dimensions. Ranks count along the last one first.
std::vector<uint32_t> ShapeOf(const ExchangeTask& task, uint32_t ranks);

// Visits the receiver of each of the rank's messages. Each of them sends it one in return.
void ForEachNeighbour(std::span<const uint32_t> shape, bool periodic,
                      std::span<const uint32_t> distances, uint32_t rank,
                      absl::FunctionRef<void(uint32_t)> visit);

struct Noise {
  enum class Distribution : uint8_t { kExponential, kUniform, kNormal };

  Distribution distribution = Distribution::kExponential;
  double strength = 0;
  std::optional<uint32_t> seed;  // in place of the job's id

  double DrawFactor(Random& random) const;
};

struct RankDelay {
  uint64_t step = 0;
  uint32_t rank = 0;
  double seconds = 0;

  bool operator<(const RankDelay& other) const {
    return step != other.step ? step < other.step : rank < other.rank;
  }
};

struct RankBehaviour {
  uint32_t per_node = 1;
  Noise noise;
  std::vector<RankDelay> delays;  // sorted
  bool recorded = false;
  // True if the application states no `per_node`. A job that names its cores then has a rank on
  // each.
  bool follows_cores = false;
};

}  // namespace batchloop
