#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace batchloop::slurm_model {

// A set of nodes, by their places in Slurm's order. Backfilling intersects many scattered sets, for
// which a bit for each node is faster than a NodeSet's ranges. Both operands must have one size.
class NodeBits {
 public:
  NodeBits() = default;
  explicit NodeBits(uint32_t num_nodes) : words_((num_nodes + 63) / 64) {}

  bool Has(uint32_t node) const { return (words_[node / 64] >> (node % 64) & 1) != 0; }
  void Set(uint32_t node, bool present = true) {
    const uint64_t bit = uint64_t{1} << (node % 64);
    words_[node / 64] = present ? words_[node / 64] | bit : words_[node / 64] & ~bit;
  }

  void Keep(const NodeBits& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
  }
  void Add(const NodeBits& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
  }
  void Remove(const NodeBits& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= ~other.words_[i];
  }
  NodeBits Intersection(const NodeBits& other) const {
    NodeBits both = *this;
    both.Keep(other);
    return both;
  }

  uint32_t Count() const {
    uint32_t count = 0;
    for (const uint64_t word : words_) count += std::popcount(word);
    return count;
  }
  bool empty() const {
    return std::all_of(words_.begin(), words_.end(), [](uint64_t word) { return word == 0; });
  }
  bool Overlaps(const NodeBits& other) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      if ((words_[i] & other.words_[i]) != 0) return true;
    }
    return false;
  }
  bool Contains(const NodeBits& other) const { return ContainsCommon(other, other); }
  // Whether it has every node that both of the others have.
  bool ContainsCommon(const NodeBits& one, const NodeBits& other) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      if ((one.words_[i] & other.words_[i] & ~words_[i]) != 0) return false;
    }
    return true;
  }

  // In rising order.
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i]; word != 0; word &= word - 1)
        visit(static_cast<uint32_t>(i * 64 + std::countr_zero(word)));
    }
  }

  bool operator==(const NodeBits& other) const { return words_ == other.words_; }

 private:
  absl::InlinedVector<uint64_t, 4> words_;
};

}  // namespace batchloop::slurm_model
