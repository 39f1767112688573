#include "simcore/model/collective.h"

#include <algorithm>
#include <bit>

#include "simcore/model/ids.h"

namespace batchloop {
namespace {

using enum Algorithm;

// The thresholds of MPICH, by Thakur, Rabenseifner and Gropp (2005).
Algorithm ChooseBySize(const Collective& call) {
  constexpr double kKibibyte = 1024;
  const double bytes = call.bytes;
  switch (call.operation) {
    case Operation::kBarrier:
      return kBruck;
    case Operation::kBroadcast:
      return bytes < 12 * kKibibyte || call.ranks < 8 ? kBinomial : kRing;
    case Operation::kReduce:
      return bytes <= 2 * kKibibyte ? kBinomial : kRabenseifner;
    case Operation::kAllreduce:
      return bytes <= 2 * kKibibyte ? kRecursiveDoubling : kRabenseifner;
    case Operation::kAllgather:
      if (std::has_single_bit(call.ranks))
        return bytes * call.ranks < 512 * kKibibyte ? kRecursiveDoubling : kRing;
      return bytes * call.ranks < 80 * kKibibyte ? kBruck : kRing;
    case Operation::kReduceScatter:
      return bytes < 512 * kKibibyte ? kRecursiveDoubling : kPairwise;
    case Operation::kAllToAll:
      break;
  }
  return bytes / call.ranks <= 256 ? kBruck : kPairwise;
}

void Send(uint32_t from, uint32_t to, double bytes, Round& round) {
  Messages* last = round.messages.empty() ? nullptr : &round.messages.back();
  if (last != nullptr && last->from + last->count == from && last->to + last->count == to &&
      last->bytes == bytes) {
    ++last->count;
  } else {
    round.messages.push_back({from, to, 1, bytes});
  }
}

enum class Way : uint8_t { kIn, kOut };

// The parts that the algorithms are made of.
class Rounds {
 public:
  Rounds(const Collective& call, uint32_t max_shifts, absl::FunctionRef<void(Round)> visit)
      : ranks_(call.ranks), core_(std::bit_floor(ranks_)), max_shifts_(max_shifts), visit_(visit) {}

  uint32_t core() const { return core_; }

  // A binomial tree. A message has `whole` bytes, and `block` for each rank in its subtree.
  void Tree(Way way, double whole, double block, bool in_core = false) const {
    const uint32_t size = in_core ? core_ : ranks_;
    ForEachDistance(size, way, [&](uint32_t distance) {
      Round round;
      for (uint32_t i = distance; i < size; i += 2 * distance) {
        const uint32_t child = in_core ? RankInCore(i) : i;
        const uint32_t parent = in_core ? RankInCore(i - distance) : i - distance;
        Send(way == Way::kIn ? child : parent, way == Way::kIn ? parent : child,
             whole + block * std::min(distance, size - i), round);
      }
      visit_(std::move(round));
    });
  }

  // The core is as many ranks as the largest power of two. Each other rank hands its data to a
  // neighbour there, or gets the result from it.
  void Fold(Way way, double bytes) const {
    Round round;
    for (uint32_t stays = 0; stays < 2 * (ranks_ - core_); stays += 2)
      Send(way == Way::kIn ? stays + 1 : stays, way == Way::kIn ? stays : stays + 1, bytes, round);
    if (ranks_ > core_) visit_(std::move(round));
  }

  // Ranks of the core swap `whole` bytes, and `block` for each rank of their distance.
  void Butterfly(Way way, double whole, double block) const {
    ForEachDistance(core_, way, [&](uint32_t distance) {
      Round round{.two_way = true};
      for (uint32_t i = 0; i < core_; ++i)
        Send(RankInCore(i), RankInCore(i ^ distance), whole + block * distance, round);
      visit_(std::move(round));
    });
  }

  void Ring(double block) const { visit_(ShiftRound(ranks_, 1, block, ranks_ - 1)); }

  void Pairwise(double block) const {
    const uint32_t stride = (ranks_ - 2) / max_shifts_ + 1;
    for (uint32_t first = 1; first < ranks_; first += stride) {
      const uint32_t count = std::min(stride, ranks_ - first);
      visit_(ShiftRound(ranks_, first + count / 2, block, count));
    }
  }

  // In a personal exchange, a round carries the blocks whose distance has its bit set.
  void Bruck(double block, bool personal) const {
    ForEachDistance(ranks_, Way::kIn, [&](uint32_t distance) {
      const uint32_t rest = ranks_ % (2 * distance);
      const uint32_t with_bit =
          ranks_ / (2 * distance) * distance + rest - std::min(rest, distance);
      visit_(ShiftRound(ranks_, distance,
                        block * (personal ? with_bit : std::min(distance, ranks_ - distance))));
    });
  }

 private:
  uint32_t RankInCore(uint32_t index) const { return index + std::min(index, ranks_ - core_); }

  // The powers of two below `size`: rising on the way in, and falling on the way out.
  static void ForEachDistance(uint32_t size, Way way, absl::FunctionRef<void(uint32_t)> visit) {
    const uint32_t largest = std::bit_floor(size - 1);
    for (uint32_t distance = 1; distance <= largest; distance *= 2)
      visit(way == Way::kIn ? distance : largest / distance);
  }

  uint32_t ranks_;
  uint32_t core_;
  uint32_t max_shifts_;
  absl::FunctionRef<void(Round)> visit_;
};

// A barrier is one of no bytes.
void Reduce(const Rounds& rounds, Algorithm algorithm, double bytes, uint32_t ranks, bool to_all) {
  if (algorithm == kBinomial) {
    rounds.Tree(Way::kIn, bytes, 0);
    if (to_all) rounds.Tree(Way::kOut, bytes, 0);
    return;
  }
  if (algorithm == kRing) {
    rounds.Ring(bytes / ranks);
    return to_all ? rounds.Ring(bytes / ranks) : rounds.Tree(Way::kIn, 0, bytes / ranks);
  }
  rounds.Fold(Way::kIn, bytes);
  if (algorithm == kRabenseifner) {
    const double block = bytes / rounds.core();
    rounds.Butterfly(Way::kOut, 0, block);
    if (!to_all) return rounds.Tree(Way::kIn, 0, block, true);
    rounds.Butterfly(Way::kIn, 0, block);
  } else {
    rounds.Butterfly(Way::kIn, bytes, 0);
  }
  rounds.Fold(Way::kOut, bytes);
}

}  // namespace

std::vector<Algorithm> AlgorithmsFor(Operation operation) {
  const std::vector<Algorithm> by_operation[] = {
      {kAuto, kBinomial, kRecursiveDoubling, kRing, kBruck, kPairwise, kOffload},
      {kAuto, kBinomial, kRing},
      {kAuto, kBinomial, kRabenseifner, kRing, kOffload},
      {kAuto, kBinomial, kRecursiveDoubling, kRabenseifner, kRing, kOffload},
      {kAuto, kRecursiveDoubling, kRing, kBruck, kPairwise},
      {kAuto, kRecursiveDoubling, kRabenseifner, kRing, kPairwise},
      {kAuto, kBruck, kPairwise}};
  return by_operation[Raw(operation)];
}

Round ShiftRound(uint32_t ranks, uint32_t distance, double bytes, double repeats) {
  return {{{0, distance, ranks - distance, bytes}, {ranks - distance, 0, distance, bytes}},
          true,
          repeats};
}

void ForEachRound(const Collective& collective, uint32_t max_shifts,
                  absl::FunctionRef<void(Round)> visit) {
  const auto [operation, named, ranks, given] = collective;
  const Algorithm algorithm =
      named == kAuto || named == kOffload ? ChooseBySize(collective) : named;
  const Rounds rounds(collective, max_shifts, visit);
  const bool is_barrier = operation == Operation::kBarrier;
  const double bytes = is_barrier ? 0 : given;
  const double block = operation == Operation::kAllgather ? bytes : bytes / ranks;

  if (algorithm == kPairwise) return rounds.Pairwise(block);
  if (algorithm == kBruck) return rounds.Bruck(block, operation == Operation::kAllToAll);
  if (operation == Operation::kBroadcast) {
    if (algorithm == kBinomial) return rounds.Tree(Way::kOut, bytes, 0);
    rounds.Tree(Way::kOut, 0, block);
    return rounds.Ring(block);
  }
  if (operation == Operation::kReduce || operation == Operation::kAllreduce ||
      (is_barrier && algorithm != kRing))
    return Reduce(rounds, algorithm, bytes, ranks, operation != Operation::kReduce);
  if (algorithm == kRing) return rounds.Ring(block);

  // An allgather by doubling, or a reduce-scatter by halving.
  const bool gathers = operation == Operation::kAllgather;
  rounds.Fold(Way::kIn, bytes);
  rounds.Butterfly(gathers ? Way::kIn : Way::kOut, 0, block * ranks / rounds.core());
  rounds.Fold(Way::kOut, gathers ? block * ranks : block);
}

}  // namespace batchloop
