// A log gives one id to the runs of a requeued job, and some give one to all tasks of an array.

#include <absl/strings/str_replace.h>

#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

Results Forged(Results results, const std::string& before, const std::string& after) {
  EXPECT_EQ(absl::StrReplaceAll({{before, after}}, &results.files.at(kAllocationsFile)), 1);
  return results;
}

TEST(RepeatedIds, PassTheCheck) {
  TestScenario scenario =
      OnFlatMachine(4, JobList({Holds("7", 0, 1, 10), Holds("7", 0, 2, 30), Holds("7", 5, 4, 0),
                                Flexible("malleable", 6, {1, 4}, Sleeps(10, 5), R"("id": "7")"),
                                Holds("8", 6, 1, 5, R"("dependencies": ["7"])")}));
  scenario.spec.failures.outages = "outages";
  scenario.files["outages"] = "start,end,nodes,kind\n5,8,1,failure\n";
  for (const char* policy : {"fcfs", "malleable-min"})
    EXPECT_THAT(Violations(RunPolicy(scenario, policy)), IsEmpty()) << policy;
}

TEST(RepeatedIds, DoNotLetOneJobCoverForAnother) {
  const Results twins =
      RunPolicy(OnFlatMachine(4, JobList({Holds("7", 0, 1, 10), Holds("7", 0, 1, 10)})));
  EXPECT_THAT(Violations(Forged(twins, "7,0,10,1,0,1", "7,0,4,1,0,1")),
              Contains(HasSubstr("lacks a row of that")));

  const Results in_turn =
      RunPolicy(OnFlatMachine(4, JobList({Holds("7", 0, 2, 10), Holds("7", 20, 1, 10)})));
  EXPECT_THAT(Violations(Forged(in_turn, "7,20,30,", "7,20,30,2,0,2-3\n7,20,30,")),
              Contains(HasSubstr("holds 2 resources from 20 to 30, outside its range")));
}

TEST(RepeatedIds, MayBelongToAJobThatHasNotEnded) {
  const auto simulation = Must(
      OnFlatMachine(4, JobList({Holds("7", 0, 1, 15),
                                Flexible("malleable", 0, {2, 4}, Sleeps(10, 9), R"("id": "7")")}))
          .Open());
  const absl::Status stopped =
      Drive(*simulation, *Must(MakePolicy("fcfs-grow")), [](const StepReply& reply) {
        return reply.time < 40 ? absl::OkStatus() : absl::CancelledError();
      });
  ASSERT_TRUE(absl::IsCancelled(stopped));
  const Results results = ResultsOf(*simulation);
  ASSERT_THAT(results.Table(kAllocationsFile), SizeIs(2));
  EXPECT_THAT(Violations(results), IsEmpty());
}

}  // namespace
}  // namespace batchloop
