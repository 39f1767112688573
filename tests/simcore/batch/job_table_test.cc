#include "simcore/batch/job_table.h"

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

void Launch(JobTable& table, JobIndex job) {
  table.LaunchWhere([job](const Attempt& attempt) { return attempt.job == job; },
                    [](Attempt& /*attempt*/) {});
}

TEST(JobTable, KeepsItsListsAndCountsInStepWithTheStates) {
  const Job spec;
  JobTable table;
  const JobIndex first = table.Submit(spec);
  const JobIndex second = table.Submit(spec);
  table.Start(first);
  table.Start(second);
  Launch(table, second);
  table.MarkStopped(second);
  EXPECT_EQ(table.StateOf(first), JobState::kStarting);
  EXPECT_EQ(table.counts(), (Counts{.queued = 1, .running = 1}));
  EXPECT_THAT(table.stopped(), ElementsAre(second));

  table.End(first, JobOutcome::kKilled);
  table.Requeue(second);
  Launch(table, first);
  EXPECT_EQ(table.counts(), (Counts{.queued = 1, .killed = 1}));
  EXPECT_THAT(table.stopped(), IsEmpty());
  EXPECT_THAT(table.Active(), IsEmpty());
}

TEST(JobTable, ARequeueKeepsTheRecordAndAnEndLeavesNothingToTheNextJob) {
  const Job spec;
  JobTable table;
  const JobIndex first = table.Submit(spec);
  table[first].set_arguments = std::make_shared<const Named<double>>(Named<double>{{"x", 1}});
  table.Start(first).start_has_waited = true;
  table.Requeue(first);
  EXPECT_FALSE(table.Start(first).start_has_waited);
  EXPECT_THAT(table[first].arguments(), SizeIs(1));

  table.End(first, JobOutcome::kKilled);
  const JobIndex second = table.Submit(spec);
  EXPECT_THAT(table[second].arguments(), IsEmpty());
  EXPECT_EQ(table.StateOf(first), JobState::kEnded);
}

TEST(JobTableDeathTest, AnyOtherTransitionAborts) {
  const Job spec;
  JobTable table;
  const JobIndex job = table.Submit(spec);
  EXPECT_DEATH(table.Requeue(job), "job 0 cannot go from state 0");
  EXPECT_DEATH(table.MarkStopped(job), "job 0 cannot go from state 0");
  table.End(job, JobOutcome::kRejected);
  EXPECT_DEATH(table.Start(job), "job 0 cannot go from state 3");
}

}  // namespace
}  // namespace batchloop
