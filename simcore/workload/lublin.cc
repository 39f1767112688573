#include <array>
#include <cmath>
#include <numeric>

#include "simcore/base/random.h"
#include "simcore/workload/generators.h"

namespace batchloop {

namespace {

constexpr int kSlots = 48;  // of a day
constexpr double kSlotSeconds = 1800;

uint32_t DrawSize(uint32_t nodes, Random& random) {
  constexpr double kSerial = 0.244;
  constexpr double kPowerOfTwo = 0.576;
  const double kind = random.Uniform();
  if (kind <= kSerial) return 1;
  const double high = std::log2(nodes);
  const double low = std::min(0.8, high);
  const double middle = std::max(low, high - 2.5);
  double exponent =
      random.Uniform() <= 0.86 ? random.Uniform(low, middle) : random.Uniform(middle, high);
  if (kind <= kSerial + kPowerOfTwo) exponent = std::round(exponent);
  return std::min(nodes, static_cast<uint32_t>(std::round(std::exp2(exponent))));
}

// Its logarithm is a mix of two gamma distributions; larger jobs take the long one more often.
double DrawRunTime(uint32_t size, Random& random) {
  while (true) {
    const double logarithm = random.Uniform() <= 0.78 - 0.0054 * size ? random.Gamma(4.2, 0.94)
                                                                      : random.Gamma(312, 0.03);
    if (logarithm <= 12) return std::floor(std::exp(logarithm));
  }
}

double DrawGap(Random& random) {
  while (true) {
    const double logarithm = random.Gamma(10.2303 * 1.0225, 0.4871);
    if (logarithm <= 13) return std::exp(logarithm);
  }
}

// How busy each half hour of the day is, with a mean of 1: a gamma density from five in the
// morning.
std::array<double, kSlots> DailyCycle() {
  constexpr int kFirst = 11;
  std::array<double, kSlots> weights{};
  for (int slot = kFirst; slot < kFirst + kSlots; ++slot)
    weights[(slot - 1) % kSlots] = std::pow(slot, 8.1737 - 1) * std::exp(-slot / 3.9631);
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / kSlots;
  for (double& weight : weights) weight /= mean;
  return weights;
}

}  // namespace

Workload GenerateLublin(uint32_t count, const Site& site, uint64_t seed) {
  Random random(seed, Random::Stream::kGenerator);
  const std::array<double, kSlots> weights = DailyCycle();
  Workload workload{{.file = "Lublin's model", .machine_size = site.nodes}};
  uint64_t slot = 0;
  double used = 0;  // of the slot's weight
  for (uint32_t index = 0; index < count; ++index) {
    for (used += DrawGap(random) / kSlotSeconds; used > weights[slot % kSlots]; ++slot)
      used -= weights[slot % kSlots];
    const double time =
        std::floor((static_cast<double>(slot) + used / weights[slot % kSlots]) * kSlotSeconds);
    const uint32_t size = DrawSize(site.nodes, random);
    const double run_time = DrawRunTime(size, random);
    workload.jobs.push_back({.request = {.id = std::to_string(index + 1),
                                         .submit_time = time,
                                         .walltime = run_time,
                                         .nodes = {size, size}},
                             .run_time = run_time,
                             .busy = true});
  }
  return workload;
}

}  // namespace batchloop
