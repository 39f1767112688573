#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

TestScenario WithProfile(const std::string& members) {
  return OnFlatMachine(
      4, R"({"nb_res": 4, "jobs": [{"id": "j", "subtime": 0, "res": 4, "profile": "p"}],
      "profiles": {"d": {"type": "DelayProfile", "delay": 2}, "p": {)" +
             members + "}}}");
}

double Seconds(const std::string& members) {
  return RunPolicy(WithProfile(members)).Table().at(0)["execution_time"];
}

TEST(Batsim, ReadsTheProfilesOfVersionFive) {
  EXPECT_EQ(Seconds(R"("type": "SequentialCompositionProfile", "repeat": 3, "seq": ["d", "d"])"),
            12);
  EXPECT_EQ(Seconds(R"("type": "ParallelTaskProfile", "cpu": [1e12, 5e12, 0, 0])"), 5);
  // Version 5 spreads traffic over all pairs, and version 4 over one rank's.
  EXPECT_NEAR(
      Seconds(
          R"("type": "ParallelTaskHomogeneousProfile", "com": 50e9, "generation_strategy": "DefinedAmountsSpreadUniformly")"),
      1, 1e-5);
  EXPECT_NEAR(Seconds(R"("type": "parallel_homogeneous_total", "com": 50e9)"), 3, 1e-5);
}

TEST(Batsim, NamesWhatItCannotRun) {
  EXPECT_BAD_INPUT(WithProfile(R"("type": "smpi")").Open(),
                   "profiles.p.type: batchloop cannot run a profile of type \"smpi\"");
  EXPECT_BAD_INPUT(WithProfile(R"("type": "parallel", "cpu": [1])").Open(), "expected 4 values");
  EXPECT_FAILS(WithProfile(R"("type": "composed", "seq": ["p", "p"])").Open(), kResourceExhausted,
               "names itself");
}

}  // namespace
}  // namespace batchloop
