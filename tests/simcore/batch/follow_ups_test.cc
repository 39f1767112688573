#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::string Follows(const std::string& ids, const std::string& think_time) {
  return fmt::format(R"("dependencies": [{}], "think_time": {})", ids, think_time);
}

TEST(FollowUps, AreSubmittedAThinkTimeAfterTheLastEndAndDoNotWaitMeanwhile) {
  const Results results =
      RunPolicy(OnFlatMachine(4, JobList({Holds("a", 0, 1, 100), Holds("b", 0, 1, 30),
                                          Holds("c", 1, 1, 5, Follows(R"("a", "b")", R"("1m")")),
                                          Holds("d", 2, 1, 5, R"("dependencies": ["c"])"),
                                          Holds("e", 40, 1, 5, Follows(R"("b")", "15")),
                                          Holds("f", 500, 1, 5, Follows(R"("a")", "15"))})));
  std::vector<std::string> rows;
  for (const Row& row : results.Table())
    rows.push_back(
        fmt::format("{} {} {}", row.Text("job_id"), row["submission_time"], row["starting_time"]));
  EXPECT_THAT(rows, ElementsAre("a 0 0", "b 0 0", "d 2 165", "e 45 45", "c 160 160", "f 500 500"));
  EXPECT_THAT(Violations(results), IsEmpty());
}

TEST(FollowUps, ComeAfterARejectionAndInAFork) {
  const auto simulation =
      Must(OnFlatMachine(
               2, JobList({Holds("a", 0, 9, 100), Holds("b", 0, 1, 5, Follows(R"("a")", "7"))}))
               .Open());
  const auto fork = Must(simulation->Fork());
  for (Simulation* run : {simulation.get(), fork.get()})
    EXPECT_EQ(RunPolicy(*run).Table().at(1)["starting_time"], 7);
}

TEST(FollowUps, DoNotWaitForAJobOutsideTheWindow) {
  TestScenario scenario = OnFlatMachine(
      2, JobList({Holds("a", 0, 1, 100), Holds("b", 3, 1, 5, Follows(R"("a")", "7"))}));
  scenario.spec.episode.window.first_job = 1;
  EXPECT_THAT(Column(RunPolicy(scenario).Table(), "starting_time"), ElementsAre(3));
}

}  // namespace
}  // namespace batchloop
