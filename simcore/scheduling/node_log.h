#pragma once

#include <cstdint>
#include <optional>
#include <span>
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

// A search has found too few nodes. To repeat it is useless until enough nodes have changed.
class Shortfall {
 public:
  void Set(uint32_t missing, const NodeLog& log) {
    missing_ = missing;
    seen_ = log.end();
  }

  // True if more than `tolerated` nodes are surely still missing. `helps(node)` must be true of a
  // node that the search would find now.
  template <typename Predicate>
  bool Persists(const NodeLog& log, uint32_t tolerated, Predicate helps) {
    if (missing_ <= tolerated) return false;
    if (seen_ == log.end()) return true;
    const auto news = log.Since(seen_);
    if (!news || news->size() > kMostNews + missing_) return false;
    uint32_t missing = missing_;
    for (const uint32_t node : *news) {
      if (helps(node) && --missing == tolerated) return false;
    }
    Set(missing, log);
    return true;
  }

 private:
  static constexpr size_t kMostNews = 128;  // With more, a new search is faster.

  uint64_t seen_ = 0;
  uint32_t missing_ = 0;
};

}  // namespace batchloop
