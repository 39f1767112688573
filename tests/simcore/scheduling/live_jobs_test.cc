#include "simcore/scheduling/live_jobs.h"

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(LiveJobs, AnEndedJobReadsAsADefaultWhileAnotherUsesItsPlace) {
  LiveJobs<int> jobs(0);
  jobs.Add(JobIndex{0}) = 10;
  jobs.Add(JobIndex{1}) = 11;
  jobs.End(JobIndex{0});
  jobs.End(JobIndex{0});
  EXPECT_EQ(jobs.Add(JobIndex{2}), 0);
  jobs[JobIndex{2}] = 12;
  jobs.Add(JobIndex{3}) = 13;
  std::vector<int> records(jobs.submitted());
  for (uint32_t job = 0; job < records.size(); ++job) records[job] = jobs[JobIndex{job}];
  EXPECT_THAT(records, ElementsAre(0, 11, 12, 13));
}

}  // namespace
}  // namespace batchloop
