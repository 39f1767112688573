#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace batchloop {

// The nodes to which something has happened lately. A reader keeps its position, and so can bring a
// result up to date without a look at every node.
class NodeLog {
 public:
  uint64_t end() const { return dropped_ + nodes_.size(); }

  // Nothing if the log does not reach back so far. A node may be listed more than once.
  std::optional<std::span<const uint32_t>> Since(uint64_t position) const {
    if (position < dropped_) return std::nullopt;
    return std::span(nodes_).subspan(position - dropped_);
  }

  void Add(uint32_t node) {
    if (nodes_.size() == 2 * kKept) {
      nodes_.erase(nodes_.begin(), nodes_.begin() + kKept);
      dropped_ += kKept;
    }
    nodes_.push_back(node);
  }

  // Anything may have happened to any node.
  void Forget() {
    dropped_ = end() + 1;
    nodes_.clear();
  }

 private:
  static constexpr int64_t kKept = 1 << 14;

  std::vector<uint32_t> nodes_;
  uint64_t dropped_ = 1;  // So position 0 is that of a reader who has seen nothing.
};

// The most nodes that a search can find. It saves repeating a search that has found too few.
class NodeBound {
 public:
  // A search has gone through all nodes.
  void Set(uint32_t found, const NodeLog& log) {
    most_ = found;
    seen_ = log.end();
  }

  // `log` must have each node that may have come to suit, and `suits(node)` be true of any that the
  // search would find now.
  template <typename Predicate>
  uint64_t Get(const NodeLog& log, Predicate suits) {
    if (seen_ == log.end()) return most_;
    const auto news = log.Since(std::exchange(seen_, log.end()));
    if (!news || most_ >= kUnknown) return most_ = kUnknown;
    return most_ += news->size() > kMostNews ? news->size()
                                             : std::count_if(news->begin(), news->end(), suits);
  }

 private:
  static constexpr size_t kMostNews = 128;  // With more, a new search is faster.
  static constexpr uint64_t kUnknown = UINT32_MAX;

  uint64_t seen_ = 0;
  uint64_t most_ = kUnknown;
};

}  // namespace batchloop
