#include "simcore/model/ranks.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace batchloop {

std::vector<uint32_t> ShapeOf(const ExchangeTask& task, uint32_t ranks) {
  if (!task.shape.empty()) return task.shape;
  std::vector<uint32_t> shape;
  for (uint32_t left = task.dimensions; left > 0; --left) {
    // The root of a whole power may come out just below it.
    auto length = static_cast<uint32_t>(std::pow(ranks, 1.0 / left) + 1e-6);
    while (ranks % length != 0) --length;
    shape.push_back(length);
    ranks /= length;
  }
  std::sort(shape.begin(), shape.end(), std::greater());
  return shape;
}

void ForEachNeighbour(std::span<const uint32_t> shape, bool periodic,
                      std::span<const uint32_t> distances, uint32_t rank,
                      absl::FunctionRef<void(uint32_t)> visit) {
  int64_t stride = 1;
  for (auto dimension = shape.rbegin(); dimension != shape.rend(); ++dimension) {
    const int64_t length = *dimension;
    const int64_t here = rank / stride % length;
    for (const int64_t distance : distances) {
      for (int64_t there : {here - distance, here + distance}) {
        if (periodic) there = (there % length + length) % length;
        if (there != here && there >= 0 && there < length)
          visit(static_cast<uint32_t>(rank + (there - here) * stride));
      }
    }
    stride *= length;
  }
}

double Noise::DrawFactor(Random& random) const {
  if (distribution == Distribution::kExponential) return 1 + random.Exponential(strength);
  if (distribution == Distribution::kUniform) return 1 + random.Uniform(0, 2 * strength);
  return std::max(0.0, 1 + strength * random.Normal());
}

}  // namespace batchloop
