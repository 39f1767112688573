#include "tests/fuzz/targets.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

// A target that refused its seeds would test nothing but its first check.
TEST(FuzzTargets, AcceptTheirSeeds) {
  for (const auto& [name, target] : FuzzTargets()) {
    const std::string folder = SourcePath("tests/fuzz/seeds/" + name + "/");
    EXPECT_THAT(NamesIn(folder), Not(IsEmpty())) << name;
    for (const std::string& seed : NamesIn(folder))
      EXPECT_TRUE(target(ReadWholeFile(folder + seed))) << folder << seed;
  }
}

}  // namespace
}  // namespace batchloop
