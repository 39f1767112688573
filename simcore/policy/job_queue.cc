#include "simcore/policy/job_queue.h"

#include <algorithm>
#include <bit>

namespace batchloop {

void JobQueue::Add(JobIndex job, Need need) {
  if (Raw(job) >= leaves()) {
    const size_t wider = std::bit_ceil(size_t{Raw(job)} + 1);
    std::vector<Need> tree(2 * wider);
    std::copy(tree_.begin() + leaves(), tree_.end(), tree.begin() + wider);
    tree_.swap(tree);
    for (size_t node = wider - 1; node > 0; --node) tree_[node] = Below(node);
  }
  size_ += Contains(job) ? 0 : 1;
  head_ = head_ < end_ ? std::min(head_, Raw(job)) : Raw(job);
  end_ = std::max(end_, Raw(job) + 1);
  Set(Raw(job), need);
}

void JobQueue::Remove(JobIndex job) {
  if (!Contains(job)) return;
  --size_;
  Set(Raw(job), {});
  while (head_ < end_ && tree_[leaves() + head_] == Need{}) ++head_;
}

std::vector<JobIndex> JobQueue::First(size_t count) const {
  std::vector<JobIndex> jobs;
  jobs.reserve(std::min(count, size_));
  for (auto job = Head(); job && jobs.size() < count;
       job = FirstAfter(*job, [](Need /*any*/) { return true; }))
    jobs.push_back(*job);
  return jobs;
}

JobQueue::Need JobQueue::Below(size_t node) const {
  const Need& left = tree_[2 * node];
  const Need& right = tree_[2 * node + 1];
  return {std::min(left.nodes, right.nodes), std::min(left.walltime, right.walltime)};
}

void JobQueue::Set(size_t job, Need need) {
  for (size_t node = leaves() + job; tree_[node] != need;) {
    tree_[node] = need;
    node /= 2;
    if (node == 0) break;
    need = Below(node);
  }
}

}  // namespace batchloop
