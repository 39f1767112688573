#include "simcore/scheduling/job_queue.h"

#include <algorithm>
#include <map>

#include "tests/support/matchers.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

// Jobs arrive in order and leave near the head, and now and then an old one is requeued.
TEST(JobQueue, AgreesWithAMapAsItSlides) {
  CheckProperty(100, [] {
    JobQueue queue;
    std::map<uint32_t, uint32_t> nodes_of;
    uint32_t next = 0;
    for (int step = 0; step < 500; ++step) {
      const uint32_t kind = Pick(0, 20);
      if (kind < 10) {
        const uint32_t job = kind == 0 ? Pick(0, next) : next += Pick(1, 5);
        nodes_of[job] = Pick(1, 9);
        queue.Add(JobIndex{job}, {nodes_of[job], 60});
      } else if (!nodes_of.empty()) {
        const uint32_t job = nodes_of.begin()->first + Pick(0, 3);
        nodes_of.erase(job);
        queue.Remove(JobIndex{job});
      }
      const uint32_t after = Pick(0, next);
      const auto expected = std::find_if(nodes_of.upper_bound(after), nodes_of.end(),
                                         [](const auto& job) { return job.second <= 3; });
      const std::optional<JobIndex> found =
          queue.FirstAfter(JobIndex{after}, [](JobQueue::Need need) { return need.nodes <= 3; });
      Require(expected == nodes_of.end() ? !found : found == JobIndex{expected->first}, "found");
      Require(queue.size() == nodes_of.size(), "size");
      Require(queue.Contains(JobIndex{after}) == nodes_of.contains(after), "Contains");
    }
  });
}

}  // namespace
}  // namespace batchloop
