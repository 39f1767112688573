#include "simcore/scheduling/link_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "simcore/model/patterns.h"

namespace batchloop {
namespace {

PairWeights WeightsOfPattern(const GroupShares& shares, const PairBytes& pairs) {
  const size_t count = shares.size();
  PairWeights weights = WeightsBySize(shares);
  for (double& weight : weights) weight *= pairs.to_every_other;
  for (size_t i = 0; i < count; ++i) {
    const size_t next = (i + 1) % count;
    weights[i * count + next] += pairs.to_next;
    weights[next * count + i] += pairs.to_previous;
    weights[i] += pairs.from_root * shares[i].nodes;
    weights[i * count] += pairs.to_root * shares[i].nodes;
  }
  return weights;
}

std::optional<PairWeights> WeightsOfMatrix(const GroupShares& shares, const std::string& text) {
  std::vector<size_t> place_of_rank;
  for (size_t i = 0; i < shares.size(); ++i)
    place_of_rank.insert(place_of_rank.end(), shares[i].nodes, i);
  const size_t ranks = place_of_rank.size();
  PairWeights weights(shares.size() * shares.size());
  size_t cell = 0;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" ,[]"), absl::SkipEmpty())) {
    double bytes = 0;
    if (cell == ranks * ranks || !absl::SimpleAtod(word, &bytes) || !std::isfinite(bytes) ||
        bytes < 0)
      return std::nullopt;
    weights[place_of_rank[cell / ranks] * shares.size() + place_of_rank[cell % ranks]] += bytes;
    ++cell;
  }
  return cell == ranks * ranks ? std::optional(weights) : std::nullopt;
}

}  // namespace

PairWeights EqualWeights(const GroupShares& shares) {
  PairWeights weights(shares.size() * shares.size(), 1);
  return weights;
}

PairWeights WeightsBySize(const GroupShares& shares) {
  PairWeights weights;
  weights.reserve(shares.size() * shares.size());
  for (const GroupShare one : shares) {
    for (const GroupShare other : shares)
      weights.push_back(static_cast<double>(one.nodes) * other.nodes);
  }
  return weights;
}

PairWeights WeightsOfTraffic(const GroupShares& shares, const std::string& traffic) {
  const auto* named = std::find(std::begin(kTrafficPatternNames), std::end(kTrafficPatternNames),
                                absl::AsciiStrToLower(traffic));
  const auto pattern = static_cast<TrafficPattern>(named - std::begin(kTrafficPatternNames));
  // Only the ratios matter, so any size will do.
  if (pattern < TrafficPattern::kMatrix)
    return WeightsOfPattern(shares, PairBytesOf(pattern, 1, 4));
  return WeightsOfMatrix(shares, traffic).value_or(WeightsBySize(shares));
}

LinkLayout ChooseLinks(const GroupShares& shares, const PairWeights& weights, uint32_t ports) {
  const auto count = static_cast<uint32_t>(shares.size());
  LinkLayout layout;  // by places, until the end
  std::vector<double> loads;
  std::vector<uint32_t> used(count);
  std::vector<uint32_t> island(count);
  std::iota(island.begin(), island.end(), 0);
  const auto join = [&](uint32_t one, uint32_t other, double load) {
    layout.push_back({one, other, 1});
    loads.push_back(load);
    ++used[one], ++used[other];
    if (const uint32_t kept = island[one], gone = island[other]; kept != gone)
      std::replace(island.begin(), island.end(), gone, kept);
  };
  for (uint32_t one = 0; one < count; ++one) {
    for (uint32_t other = one + 1; other < count; ++other) {
      // A link carries both directions.
      const double load =
          std::max(weights[size_t{one} * count + other], weights[size_t{other} * count + one]);
      if (load > 0) join(one, other, load);
    }
  }
  for (uint32_t other = 1; other < count; ++other) {
    if (island[other - 1] != island[other]) join(other - 1, other, 0);
  }

  std::priority_queue<std::pair<double, int64_t>> neediest;  // of equal ones, the first
  for (size_t i = 0; i < loads.size(); ++i) {
    if (loads[i] > 0) neediest.emplace(loads[i], -static_cast<int64_t>(i));
  }
  while (!neediest.empty()) {
    const int64_t index = -neediest.top().second;
    neediest.pop();
    GroupLinks& links = layout[index];
    if (used[links.group] == ports || used[links.other_group] == ports) continue;
    ++used[links.group], ++used[links.other_group];
    neediest.emplace(loads[index] / ++links.count, -index);
  }
  for (GroupLinks& links : layout)
    links = {shares[links.group].group, shares[links.other_group].group, links.count};
  return layout;
}

}  // namespace batchloop
