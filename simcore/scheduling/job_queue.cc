#include "simcore/scheduling/job_queue.h"

#include <algorithm>
#include <bit>

namespace batchloop {

// The tree slides along with the queue, so that its depth does not grow with the log.
void JobQueue::MakeRoomFor(uint32_t job) {
  const uint32_t low = std::min(head_, job);
  const size_t width = std::max(end_, job + 1) - low;
  const size_t count = std::bit_ceil(std::max<size_t>(2 * width, 16));
  const uint32_t first = job < first_ ? low - std::min<size_t>(low, width / 2) : low;
  std::vector<Need> tree(2 * count);
  for (uint32_t kept = head_; kept < end_; ++kept) tree[count + kept - first] = tree_[LeafOf(kept)];
  tree_.swap(tree);
  first_ = first;
  for (size_t node = count - 1; node > 0; --node) tree_[node] = Below(node);
}

void JobQueue::Add(JobIndex job, Need need) {
  if (size_ == 0) head_ = end_ = Raw(job);
  if (Raw(job) < first_ || Raw(job) >= first_ + leaves()) MakeRoomFor(Raw(job));
  size_ += Contains(job) ? 0 : 1;
  head_ = std::min(head_, Raw(job));
  end_ = std::max(end_, Raw(job) + 1);
  Set(Raw(job), need);
}

void JobQueue::Remove(JobIndex job) {
  if (!Contains(job)) return;
  --size_;
  Set(Raw(job), {});
  while (head_ < end_ && tree_[LeafOf(head_)] == Need{}) ++head_;
}

std::vector<JobIndex> JobQueue::First(size_t count) const {
  std::vector<JobIndex> jobs;
  jobs.reserve(std::min(count, size_));
  for (auto job = Head(); job && jobs.size() < count;) {
    jobs.push_back(*job);
    // A look at the next job is much faster than a search, and often enough.
    const JobIndex next{Raw(*job) + 1};
    job = Contains(next) ? next : FirstAfter(*job, [](Need /*any*/) { return true; });
  }
  return jobs;
}

void JobQueue::Set(size_t job, Need need) {
  for (size_t node = LeafOf(job); tree_[node] != need;) {
    tree_[node] = need;
    node /= 2;
    if (node == 0) break;
    need = Below(node);
  }
}

}  // namespace batchloop
